import { createIssuer, memoryStore } from 'mcp-gangway';
import { handshakeError, ok, openSession, rejection, same, textOf } from './tools.mjs';

function consentingAgent(stage, url) {
  return {
    prepare() {
      let returned;
      const back = new Promise((resolve) => (returned = resolve));
      return {
        redirectUri: 'http://127.0.0.1:7777/callback',
        open: async (page) => returned(await stage.ask('consent', { url, query: new URL(page).search })),
        nextReturn: () => back,
      };
    },
  };
}

export default {
  async 'a fixed token is sent, and a wrong one is reported'({ stage }) {
    const url = await stage.open('token', { token: 'right' });
    await (await openSession({ url, token: 'right\n' })).close();
    same((await handshakeError({ url, token: 'wrong' })).data, { code: 'unauthorized', status: 401 });
    same((await handshakeError({ url })).data, { code: 'unauthorized', status: 401 });
  },

  async 'a token function is asked again after a 401'({ stage }) {
    const url = await stage.open('token', { token: 'token-2' });
    let asked = 0;
    const client = await openSession({ url, token: async () => `token-${++asked}` });
    same(textOf(await client.call('say', { text: 'in' })), 'in');
    await client.close();
    same(asked, 2);
  },

  async 'a token function that fails or gives nothing is named'({ stage }) {
    const url = await stage.open();
    for (const token of [() => Promise.reject(new Error('locked')), () => undefined, () => '']) {
      const { data, message } = await handshakeError({ url, token });
      same([data.code, message.includes('`token`')], ['credential_failed', true]);
    }
    same((await stage.seen(url)).exchanges, []);
  },

  async 'OAuth signs in once with a custom store and user agent, and refreshes'({ stage }) {
    const url = await stage.open('oauth');
    const records = new Map();
    const store = {
      get: async (key) => records.get(key),
      set: async (key, record) => records.set(key, record),
      delete: async (key) => records.delete(key),
    };
    const options = { url, store, oauth: { userAgent: consentingAgent(stage, url) } };
    await (await openSession(options)).close();
    ok(records.size > 0, 'Nothing was stored');
    const clients = await Promise.all([openSession(options), openSession(options)]);
    await Promise.all(clients.map((client) => client.call('echo')));
    await stage.ask('expireTokens', { url });
    const answers = await Promise.all(clients.map((client) => client.call('say', { text: 'in' })));
    same(answers.map(textOf), ['in', 'in']);
    await Promise.all(clients.map((client) => client.close()));
    same(
      (await stage.seen(url)).steps.filter((step) => step !== 'metadata'),
      ['register', 'authorize', 'token', 'refresh'],
    );
  },

  async 'events and logs tell what happens and hold no secret'({ stage }) {
    const url = await stage.open('oauth');
    const [events, logs] = [[], []];
    const client = await openSession({
      url,
      headers: { 'X-Api-Key': 'a-fixed-secret' },
      store: memoryStore(),
      oauth: { userAgent: consentingAgent(stage, url) },
      onEvent: (event) => events.push(event),
      log: (level, text) => logs.push(`${level} ${text}`),
    });
    await client.call('say', { text: 'hello' });
    const { sessions, credentials } = await stage.seen(url);
    await client.close();

    const of = (type) => events.filter((event) => event.type === type);
    same(
      of('signIn').map(({ state }) => state),
      ['waiting', 'signedIn'],
    );
    same(
      of('session').map(({ state }) => state),
      ['opened', 'closed'],
    );
    same(
      of('message').map(({ direction }) => direction),
      ['toServer', 'toClient', 'toServer', 'toServer', 'toClient'],
    );
    same(textOf(of('message').at(-1).message), 'hello');
    const [{ method, status, durationMs }] = of('http');
    same([method, status, typeof durationMs], ['POST', 401, 'number']);
    ok(
      logs.some((line) => line.startsWith('prompt ')),
      `No prompt in: ${logs}`,
    );
    const told = JSON.stringify([events, logs]);
    same([sessions.length, credentials.length], [1, 3]);
    same(
      ['a-fixed-secret', ...sessions, ...credentials].filter((secret) => told.includes(secret)),
      [],
    );
  },

  async "an issuer's tokens pass a real verifier"({ stage }) {
    const [issuer, stranger] = await Promise.all([createIssuer({ url: 'https://issuer.invalid' }), createIssuer()]);
    const url = await stage.open('jwt', { jwks: issuer.jwks(), issuer: issuer.url, audience: 'notes' });
    same(Object.keys(issuer.jwks().keys[0]).toSorted(), ['alg', 'e', 'kid', 'kty', 'n', 'use']);
    await (await openSession({ url, token: issuer.credential({ aud: 'notes' }) })).close();
    for (const token of [issuer.mint({ aud: 'other' }), stranger.mint({ aud: 'notes', iss: issuer.url })])
      same((await handshakeError({ url, token })).data.code, 'unauthorized');
    const { code, message } = await rejection(createIssuer({ ttlSeconds: 7200 }));
    same([code, message.includes('`ttlSeconds`')], ['invalid_option', true]);
  },
};
