// Who may enter, what a provider's outage does, and what is said of a wrong `login`.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decodeJwt } from 'jose';
import { CLI, finish, until } from '../support/basics.mjs';
import { startServer } from '../support/sdk.mjs';
import { initialize, post, startGateway } from './scene.mjs';
import { KEY, PlainBrowser, register, startTeam } from './team.mjs';

test('`allow` as groups and as a function, with tokens minted for those who enter', async (t) => {
  const seen = [];
  const server = await startServer(t, 'modern', { guard: ({ headers }) => void seen.push(headers.authorization) });
  const { stdout: key } = await finish(t, process.execPath, [CLI, 'keygen']);
  const optionsFor = ({ login }) => ({
    login: { ...login, allow: { domains: ['example.com'], groups: ['officers'] }, recheckSeconds: 1 },
    upstream: { url: server.url },
    mint: { keys: [key], claims: ['email'], scopes: ['read'] },
  });
  const team = await startTeam(t, optionsFor, 'policy-entry.mjs');
  async function statusOfBo() {
    const bo = new PlainBrowser(team, 'bo');
    return (await bo.press(await bo.go((await register(team)).authorizeUrl), { decision: 'allow' })).status;
  }
  team.people.ada.groups.push('officers');
  const ada = await new PlainBrowser(team, 'ada').signIn();
  assert.equal(await ada.text('read_note'), 'a note');
  const { sub, email, scope } = decodeJwt(seen.at(-1).slice('Bearer '.length));
  assert.deepEqual([sub, email, scope], ['ada', 'ada@example.com', 'read']);
  assert.equal(await statusOfBo(), 403);

  await team.restart({ allow: 'function' });
  assert.equal(await statusOfBo(), 303);
  for (const may of [{ enter: false }, { enter: 'yes' }, 'throws']) {
    team.people.bo.may = may;
    assert.equal(await statusOfBo(), 403);
  }

  await t.test('an outage of the provider keeps nobody out', async () => {
    team.company.server.close().closeAllConnections();
    await team.restart();
    await until(async () => {
      assert.equal(await ada.text('read_note'), 'a note');
      return team.output().includes('could not confirm');
    }, 'the provider to be asked');
  });
});

test('a wrong `login` is named, and the gateway serves nobody', async (t) => {
  const login = { issuer: 'https://id.example', clientId: 'gateway', allow: 'everyone', keys: [KEY] };
  const upstream = { url: 'https://mcp.example/mcp' };
  const team = await startTeam(t);
  for (const [change, named] of [
    [{ allow: undefined }, 'say who may enter'],
    [{ allow: { domains: ['example.com'], groups: null } }, 'login.allow.groups'],
    [{ keys: ['short'] }, 'login.keys'],
  ]) {
    await team.restart(change);
    assert.equal((await post(team.url, initialize())).status, 503);
    await until(() => team.output().includes(named), named);
  }
  for (const [options, named] of [
    [{ login, upstream }, 'no KV namespace is bound as OAUTH_KV'],
    [{ token: 'secret', upstream: { ...upstream, oauth: 'per-user' } }, 'only if the gateway has `login`'],
  ]) {
    const gateway = await startGateway(t, options);
    assert.equal((await post(gateway.url, initialize())).status, 503);
    await until(() => gateway.output().includes(named), named);
  }
});
