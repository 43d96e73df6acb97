# Tests every change, and publishes a tag such as v1.2.3. docs/installing.md says what must be set up first.
name: CI

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - name: Keep line endings as they are committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          package-manager-cache: false
      - name: Install the Rust that the lints are written for
        run: |
          rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt --target wasm32-unknown-unknown
          rustup default 1.95.0
      - name: Install a keychain
        if: runner.os == 'Linux'
        run: sudo apt-get update -qq && sudo apt-get install -qq --no-install-recommends dbus gnome-keyring
      - name: Run every test
        if: runner.os == 'Linux'
        run: npm test
      - name: Run the tests that need no Linux
        if: runner.os != 'Linux'
        run: |
          npm test -- rust
          node --test tests/eras/pairs.test.mjs
      - run: npm start
      - name: Pack what was tested
        if: runner.os == 'Linux'
        # Provenance needs the package to name the repository that it was built in.
        run: |
          npm pkg set repository.type=git "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
          npm pack --ignore-scripts
      - uses: actions/upload-artifact@v5
        if: runner.os == 'Linux'
        with:
          name: tarball
          path: mcp-gangway-*.tgz
          if-no-files-found: error

  # Only this job may publish, and it runs none of the project's code or dependencies.
  publish:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      id-token: write
    steps:
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          package-manager-cache: false
      - uses: actions/download-artifact@v6
        with:
          name: tarball
      - name: Publish, if the tag is the package's version
        run: npm publish "./mcp-gangway-${GITHUB_REF_NAME#v}.tgz" --provenance --access public
