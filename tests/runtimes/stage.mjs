// The suite runs inside the runtime under test. It gets its servers, and learns what they saw, from here.
import { once } from 'node:events';
import { json } from 'node:stream/consumers';
import { WebSocketServer } from 'ws';
import { USER_COOKIE } from '../acceptance/faults/lib/browser.mjs';
import { serve } from '../support/basics.mjs';
import { KINDS } from './servers.mjs';

const describe = ({ verb, method, params, headers, closed, sent, step }) => ({
  verb,
  method,
  tool: params?.name,
  headers,
  closed,
  sent,
  step,
});

/** The far end of each WebSocket, by path. It plays the MCP client. */
function socketPeers(server) {
  const peers = new Map();
  const sockets = new WebSocketServer({ server }).on('connection', (socket, { url }) => {
    const peer = { socket, heard: [], isClosed: false };
    socket.on('message', (data) => peer.heard.push(JSON.parse(data))).on('close', () => (peer.isClosed = true));
    peers.set(url, peer);
  });
  return {
    async socketSend({ path, message, binary }) {
      while (!peers.has(path)) await once(sockets, 'connection');
      peers.get(path).socket.send(JSON.stringify(message, null, 2), { binary });
    },
    socketState: ({ path }) => ({ ...peers.get(path), socket: undefined }),
    socketClose: ({ path }) => peers.get(path).socket.close(),
  };
}

export async function startStage(t) {
  const servers = new Map();
  const outcomes = new Map();
  t.after(() => [...servers.values()].flatMap((each) => [each, each.authority]).forEach((each) => each?.destroy()));
  const { server, origin } = await serve(t, async (request, response) => {
    const result = await actions[request.url.slice(1)](await json(request));
    response.writeHead(200, { 'access-control-allow-origin': '*' }).end(JSON.stringify(result ?? null));
  });
  const actions = {
    ...socketPeers(server),
    async open({ kind, ...settings }) {
      const opened = await KINDS[kind](settings);
      servers.set(opened.url, opened);
      return opened.url;
    },
    seen({ url }) {
      const { log, sessions, authority } = servers.get(url);
      return {
        exchanges: log.filter(({ verb }) => verb !== 'OPTIONS').map(describe),
        preflights: log.filter(({ verb }) => verb === 'OPTIONS').map(describe),
        sessions: [...(sessions?.keys() ?? [])],
        steps: authority?.log.map(({ step }) => step).filter(Boolean),
        credentials: authority?.credentials.map(({ value }) => value),
      };
    },
    /** Approves an authorization request as a person would, and gives the URL that the browser returns to. */
    async consent({ url, query }) {
      const page = `${servers.get(url).authority.origin}/idp/consent${query}`;
      return (await fetch(page, { headers: { cookie: USER_COOKIE }, redirect: 'manual' })).headers.get('location');
    },
    expireTokens: ({ url }) => servers.get(url).authority.grants.expireAccessTokens(),
    report: ({ name, ...outcome }) => void outcomes.set(name, outcome),
  };
  return { origin, outcomes, open: (kind) => actions.open({ kind }), seen: (url) => actions.seen({ url }) };
}
