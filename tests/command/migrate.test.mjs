import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, test } from 'node:test';
import { at, CLI, scratch, start, until } from '../support/basics.mjs';
import { launch, runToEnd, sandboxWith, scripted } from '../support/command.mjs';
import { IS_WINDOWS, onPosix } from '../support/windows.mjs';

const URL = 'https://mcp.example/mcp';
const SECRET = 'hunter2hunter2';
const NPX = { command: 'npx', args: ['-y', 'mcp-remote@latest', URL] };
const OURS = { command: process.execPath, args: [CLI, URL] };
const [NODE_JSON, CLI_JSON] = [process.execPath, CLI].map((path) => JSON.stringify(path));
const listing = (mcpServers) => JSON.stringify({ mcpServers }, null, 2);

/** A home with these files, by their paths in it. Its folder `project` is the current one. */
function home(t, files) {
  const root = fs.realpathSync(scratch(t));
  const path = (name) => join(root, name);
  fs.mkdirSync(path('project'));
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(path(name)), { recursive: true });
    fs.writeFileSync(path(name), content);
  }
  const env = {
    ...{ HOME: root, XDG_CONFIG_HOME: '', CLAUDE_CONFIG_DIR: '', CODEX_HOME: '' },
    ...{ USERPROFILE: root, APPDATA: '', LOCALAPPDATA: '', MCP_GANGWAY_CONFIG_DIR: path('state') },
  };
  const run = (flags = ['--yes'], options) =>
    runToEnd(t, ['migrate', ...flags], { env, cwd: path('project'), ...options });
  return { path, env, run, read: (name) => fs.readFileSync(path(name), 'utf8') };
}

const CURSOR = '.cursor/mcp.json';

async function migrated(t, text) {
  const { run, read } = home(t, { [CURSOR]: text });
  return { ...(await run()), text: read(CURSOR) };
}

describe('migrate', { concurrency: 2 }, () => {
  test("rewrites each client's file, then has nothing to do, and undoes it all", async (t) => {
    const config = IS_WINDOWS ? 'AppData/Roaming' : '.config';
    const settings = process.platform === 'darwin' ? 'Library/Application Support' : config;
    const usual = (entry) => ({ mcpServers: { local: { command: 'npx', args: ['other'] }, remote: entry } });
    const vsCode = (entry) => ({ inputs: [], servers: { remote: { type: 'stdio', ...entry } } });
    const shapes = {
      [`${settings}/Claude/claude_desktop_config.json`]: usual,
      ...(IS_WINDOWS && {
        'AppData/Local/Packages/Claude_1/LocalCache/Roaming/Claude/claude_desktop_config.json': usual,
      }),
      '.claude.json': (entry) => ({ ...usual(entry), projects: { '/a': usual(entry) }, history: ['npx mcp-remote'] }),
      [CURSOR]: usual,
      [`${settings}/Code/User/mcp.json`]: vsCode,
      [`${settings}/Code/User/profiles/1a/mcp.json`]: vsCode,
      '.codeium/windsurf/mcp_config.json': usual,
      [`${config}/devin/mcp_config.json`]: usual,
      '.gemini/settings.json': usual,
      [`${config}/zed/settings.json`]: ({ command, args }) => ({
        context_servers: { flat: { source: 'custom', command, args }, nested: { command: { path: command, args } } },
      }),
      'project/.mcp.json': usual,
      'project/.vscode/mcp.json': vsCode,
    };
    const filesWith = (entry) =>
      Object.fromEntries(Object.entries(shapes).map(([name, shape]) => [name, JSON.stringify(shape(entry), null, 2)]));
    const { run, read } = home(t, filesWith(NPX));
    for (const [flag, said, entry] of [
      ['--yes', /Rewrote/, OURS],
      ['-y', /No mcp-remote entry/, OURS],
      ['--undo', /Restored/, NPX],
      ['--undo', /nothing to undo/, NPX],
    ]) {
      const { code, stdout, stderr } = await run([flag]);
      assert.match(stdout, said);
      assert.deepEqual([code, stderr], [0, '']);
      assert.deepEqual(Object.fromEntries(Object.keys(shapes).map((name) => [name, read(name)])), filesWith(entry));
    }
  });

  test('knows the forms that people use', async (t) => {
    const forms = [
      ['npx', 'mcp-remote'],
      ['/opt/homebrew/bin/npx', '--yes', '--quiet', 'mcp-remote@0.1.29'],
      ['C:\\Program Files\\nodejs\\npx.cmd', '-p', 'mcp-remote@latest', 'mcp-remote'],
      ['cmd', '/c', 'npx', '-y', 'mcp-remote'],
      ['bunx', '--bun', 'mcp-remote'],
      ['pnpm', 'dlx', 'mcp-remote@next'],
      ['npm', 'exec', '--yes', '--', 'mcp-remote'],
      ['/usr/local/bin/mcp-remote'],
      ['node', '/usr/lib/node_modules/mcp-remote/dist/proxy.js'],
      ['npx -y mcp-remote'],
    ];
    const own = [URL, '3334', '--transport', 'http'];
    const entries = [
      ...forms.map(([command, ...args]) => ({ command, args: [...args, ...own] })),
      { command: `npx mcp-remote ${own.join(' ')}` },
      { command: `npx mcp-remote ${own.join(' ')}`, args: [] },
      { command: 'cmd.exe', args: ['/C', `npx -y mcp-remote ${own.join(' ')}`] },
    ];
    const { code, stdout, text } = await migrated(t, listing({ ...entries }));
    assert.equal(code, 0, stdout);
    assert.deepEqual(
      Object.values(JSON.parse(text).mcpServers),
      entries.map(() => ({ ...OURS, args: [CLI, ...own] })),
    );
  });

  test('keeps every other byte', async (t) => {
    const file = (command, first, second) =>
      [
        '\uFEFF// npx mcp-remote, für später',
        '{ "n": 1.50, "mcpServers": {',
        `\t"a": { "args": [${first}, "${URL}",], "command" : ${command} },  `,
        `\t"b": { "command": ${command}, /* why */ "args": [`,
        ...second,
        `\t\t"https:\\/\\/mcp.example/mcp-remote"`,
        '\t] },',
        '}}',
      ].join('\r\n');
    const before = file('"npx"', '"-y", "mcp-remote"', [
      '\t\t"-y", // no questions',
      '\t\t"mcp-remote", // the bridge',
    ]);
    const after = file(NODE_JSON, CLI_JSON, ['\t\t// no questions', `\t\t${CLI_JSON}, // the bridge`]);
    assert.equal((await migrated(t, before)).text, after);
  });

  test('writes an entry that connects with an empty PATH', async (t) => {
    const server = await scripted(t);
    const entry = { ...NPX, args: ['mcp-remote', server.url, '--header', 'X-Key:${KEY}'], env: { KEY: 'k' } };
    const { command, args, env } = JSON.parse((await migrated(t, listing({ entry }))).text).mcpServers.entry;
    await launch(t, args, { command: [command], env: { ...env, PATH: '' } }).handshake();
    assert.deepEqual([server.log[0].method, server.log[0].headers['x-key']], ['initialize', 'k']);
  });

  test('names what it cannot rewrite, runs none of it, and rewrites the rest', async (t) => {
    const marker = join(scratch(t), 'ran');
    const withArgs = (...args) => ({ command: 'npx', args: ['mcp-remote', ...args] });
    const left = {
      shell: { command: 'sh', args: ['-c', `npx mcp-remote ${URL} --header "X: ${SECRET}"`] },
      mistyped: withArgs(URL, '--heder', `X: ${SECRET}`),
      unset: withArgs(URL, '--header', 'X: ${UNSET}'),
      plain: withArgs('http://mcp.example/mcp'),
      percent: { command: 'cmd', args: ['/c', 'npx', 'mcp-remote', URL, '--header', 'X:%TOKEN%'] },
      tester: { command: 'npx', args: ['-p', 'mcp-remote', 'mcp-remote-client', URL] },
    };
    const helper = `"${process.execPath}" -e "fs.writeFileSync(process.argv[1], '')" ${marker}`;
    const rest = {
      variables: withArgs('${env:URL}', '--header', 'X: ${input:key}', '--header-file', '${workspaceFolder}/h'),
      indirect: { ...withArgs('${BASE}/mcp'), env: { BASE: '${input:base}' } },
      helper: withArgs(URL, '--header-command', helper, '--static-oauth-client-info', '@client.json'),
    };
    const toml = '[mcp_servers.a]\ncommand = "npx"\nargs = ["mcp-remote"]\n';
    const { run, read } = home(t, { [CURSOR]: listing({ ...left, ...rest }), '.codex/config.toml': toml });
    const { code, stdout } = await run();
    const after = JSON.parse(read(CURSOR)).mcpServers;
    for (const [name, entry] of Object.entries(left)) {
      assert.deepEqual(after[name], entry);
      assert.ok(stdout.includes(`${name} cannot be rewritten`), name);
    }
    for (const [name, { args }] of Object.entries(rest)) assert.deepEqual(after[name].args, args.with(0, CLI), stdout);
    assert.match(stdout, /Did you mean --header[^]*UNSET[^]*--allow-http[^]*config\.toml is left as it is: it is TOML/);
    assert.deepEqual([code, stdout.includes(SECRET), fs.existsSync(marker)], [1, false, false]);
  });

  test('shows the change with secrets masked, and asks', async (t) => {
    const client = JSON.stringify({ client_id: 'a', client_secret: SECRET });
    const args = ['mcp-remote', `https://mcp.example/${SECRET}/mcp?key=${SECRET}`, '--transport', 'http-only'];
    args.push('--header', `X-Key: ${SECRET}`, '--static-oauth-client-info', client, `--authorize-param=a=${SECRET}`);
    const before = listing({ '\x1b[2Jnotes': { command: 'npx', args, env: { KEY: SECRET } } });
    const { run, read } = home(t, { [CURSOR]: before });
    for (const input of ['', 'n\n', 'y\n']) {
      const { code, stdout } = await run([], { input });
      assert.match(
        stdout,
        /notes\n +- npx mcp-remote https:\/\/mcp\.example\/\*+\/mcp\?\*+ --transport http-only[^]*y\/N/,
      );
      assert.deepEqual([stdout.includes(SECRET), stdout.includes('\x1b')], [false, false]);
      assert.deepEqual([code, read(CURSOR) === before], input === 'y\n' ? [0, false] : [1, true]);
    }
  });

  test('refuses a file that it cannot read or parse, by cause', async (t) => {
    const text = listing({ remote: NPX });
    const files = { cut: text.slice(0, -8), wide: Buffer.from(`\uFEFF${text}`, 'utf16le') };
    const { run, path } = home(t, files);
    const { code, stdout } = await run([
      '--yes',
      ...['cut', 'wide', 'absent', '.'].flatMap((name) => ['--file', path(name)]),
    ]);
    assert.match(stdout, /not valid JSON, at line 10.*\n.*not UTF-8.*\n.*no such file.*\n.*not a file/);
    assert.equal(code, 1);
    for (const [name, content] of Object.entries(files))
      assert.deepEqual(fs.readFileSync(path(name)), Buffer.from(content));
  });

  test('loses no edit, whether it comes during the question or before --undo', async (t) => {
    const { run, read, path, env } = home(t, { [CURSOR]: listing({ remote: NPX }) });
    const asking = start(t, process.execPath, [CLI, 'migrate', '--file', path(CURSOR)], sandboxWith(t, env));
    await until(() => asking.stdout.includes('y/N'));
    fs.appendFileSync(path(CURSOR), '// first');
    asking.child.stdin.end('y\n');
    assert.deepEqual([await asking.ended, read(CURSOR)], [1, `${listing({ remote: NPX })}// first`]);
    assert.match(asking.stdout, /changed since it was read/);

    await run();
    fs.appendFileSync(path(CURSOR), ' second');
    const { code, stdout } = await run(['--undo']);
    assert.deepEqual([code, read(CURSOR)], [1, `${listing({ remote: OURS })}// first second`]);
    assert.equal(
      fs.readFileSync(/The backup is (.*)\./.exec(stdout)[1], 'utf8'),
      `${listing({ remote: NPX })}// first`,
    );
  });

  test("follows a symlink, keeps the file's mode, and keeps a private backup", onPosix, async (t) => {
    const { run, read, path } = home(t, { 'dotfiles/mcp.json': listing({ remote: NPX }) });
    fs.chmodSync(path('dotfiles/mcp.json'), 0o664);
    for (const link of ['.claude.json', 'project/.mcp.json']) fs.symlinkSync(path('dotfiles/mcp.json'), path(link));
    const { code, stdout } = await run();
    assert.deepEqual([code, read('dotfiles/mcp.json')], [0, listing({ remote: OURS })]);
    assert.ok(fs.lstatSync(path('.claude.json')).isSymbolicLink());
    const backup = /The backup is (.*)\./.exec(stdout)[1];
    const modes = [path('dotfiles/mcp.json'), backup, dirname(backup)].map((each) => fs.statSync(each).mode & 0o777);
    assert.deepEqual([modes, fs.readdirSync(path('dotfiles'))], [[0o664, 0o600, 0o700], ['mcp.json']]);
  });

  test("writes no path inside npx's cache", async (t) => {
    const { run, read, path } = home(t, { [CURSOR]: listing({ remote: NPX }) });
    const copy = path('.npm/_npx/1a/node_modules/mcp-gangway/pkg');
    fs.cpSync(at('pkg'), copy, { recursive: true });
    const { code, stderr } = await run(['--yes'], { command: [process.execPath, join(copy, 'cli.cjs')] });
    assert.match(stderr, /npm install --global/);
    assert.deepEqual([code, read(CURSOR)], [1, listing({ remote: NPX })]);
  });
});
