// The sections that count round trips to a server that is far away, as hosted ones are. Needs `openssl`.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createSecureServer } from 'node:http2';
import { createServer } from 'node:https';
import { certifyIn } from '../acceptance/faults/lib/certificates.mjs';
import { createSandbox } from '../acceptance/faults/lib/sandbox.mjs';
import { scratch, sleep } from '../support/basics.mjs';
import { compare, mapValues, samplesOf } from './bench.mjs';
import { Client } from './client.mjs';
import { callbackFor, responder } from './responder.mjs';
import { slowLink } from './slow-link.mjs';
import { roundTripLimits } from './targets.mjs';

// A longer round trip shows the count alone, even on a busy machine.
export const LINK = { roundTripMs: Number(process.env.GANGWAY_ROUND_TRIP_MS ?? 100), bytesPerMs: 2500 };
export const LISTS = ['tools/list', 'prompts/list', 'resources/list'];
const DEADLINE_MS = 300 * LINK.roundTripMs;
const SHORT_TOKEN_SECONDS = Math.ceil((30 * LINK.roundTripMs) / 1000);

const inRoundTrips = (figures) => mapValues(figures, (ms) => ms / LINK.roundTripMs);
const print = (title, figures) => compare(title, figures, (value) => value.toFixed(1));
/** The floor speaks no TLS, and supergateway does not sign in. */
const contenders = (bridges) =>
  Object.fromEntries(Object.entries(bridges).filter(([name]) => !['floor', 'supergateway'].includes(name)));

/** A server on TLS, and `link()` for each way to it that is wanted. */
export async function hostedServer(t, { isHttp1, settings = {} }) {
  const { caFile, key, cert } = certifyIn(scratch(t));
  const tls = { key, cert, noDelay: true };
  const server = isHttp1 ? createServer(tls) : createSecureServer({ ...tls, allowHTTP1: true });
  // Like a CDN, it keeps idle connections and does not say for how long.
  server.keepAliveTimeout = 0;
  server.on('request', responder(Object.assign(settings, { isHosted: true })));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  async function link() {
    const made = await slowLink(server.address().port, LINK);
    t.after(made.close);
    return Object.assign(made, { origin: `https://127.0.0.1:${made.port}` });
  }
  return { link, trust: { NODE_EXTRA_CA_CERTS: caFile, SSL_CERT_FILE: caFile } };
}

async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** Calls `onQuiet` when all that is left is a long wait and one call, which another run may overlap. */
async function session(command, { link: makeLink, trust }, onQuiet) {
  const link = await makeLink();
  const began = performance.now();
  const client = new Client(command, `${link.origin}/handshake`, trust);
  const deadline = setTimeout(() => client.close(), DEADLINE_MS);
  const echo = async (text) => assert.equal((await client.call('echo', { text })).result.content[0].text, text);
  try {
    await client.initialize(LISTS);
    const listed = performance.now();
    const figures = {
      'start to three lists': listed - began,
      'first connection to three lists': listed - link.firstAt,
    };
    await sleep(1000);
    figures['first call'] = await timed(() => echo('one'));
    figures['8 calls at once'] = await timed(() => Promise.all(Array.from({ length: 8 }, (_, n) => echo(`call ${n}`))));
    figures['20,000 rows'] = (await client.call('rows', { size: 20_000 })).ms;
    onQuiet();
    // A model thinks between calls for longer than an HTTP client's usual 4 s of keep-alive.
    await sleep(6000);
    figures['a call after 6 s of quiet'] = await timed(() => echo('again'));
    return inRoundTrips(figures);
  } finally {
    clearTimeout(deadline);
    onQuiet();
    await client.close();
  }
}

/** Resolves to the limits that were missed. */
async function sessions(t, { bridges, rounds = 3 }, protocol) {
  const server = await hostedServer(t, { isHttp1: protocol === 'HTTP/1.1' });
  const [samples, runs] = [samplesOf(contenders(bridges)), []];
  for (let round = 0; round < rounds; round++) {
    for (const [name, command] of Object.entries(contenders(bridges)))
      await new Promise((onQuiet) => runs.push(samples.take(name, session(command, server, onQuiet))));
  }
  await Promise.all(runs);
  const figures = samples.medians();
  print(`round trips, server with ${protocol}`, figures);
  return Object.entries(roundTripLimits)
    .map(([figure, limits]) => [figure, figures[figure]?.['mcp-gangway'], limits[protocol]])
    .filter(([, found, limit]) => !(found <= limit))
    .map(([figure, found, limit]) => `${figure} with ${protocol}: ${found?.toFixed(1)} round trips, not ${limit}`);
}

export const distant = (t, options) => sessions(t, options, 'HTTP/2');
export const distantHttp1 = (t, options) => sessions(t, options, 'HTTP/1.1');

/** A home of its own, whose user agrees at once to each sign-in. The browser's time is not the bridge's. */
function attendedHome(t) {
  const sandbox = createSandbox();
  let visited = 0;
  const browser = setInterval(() => {
    for (const tab of sandbox.launches().slice(visited)) {
      visited++;
      fetch(callbackFor(new URL(tab).searchParams)).catch(() => {});
    }
  }, 5);
  t.after(() => (clearInterval(browser), sandbox.remove()));
  const { HOME, PATH, BROWSER } = sandbox.env;
  return { HOME, PATH, BROWSER };
}

/** The other ways to start. The authorization server has an origin of its own, equally far away. */
export async function openings(t, { bridges, rounds = 1 }) {
  const settings = {};
  const { link: makeLink, trust } = await hostedServer(t, { settings });
  const [link, issuerLink] = [await makeLink(), await makeLink()];
  settings.issuer = issuerLink.origin;

  async function open(command, path, home) {
    link.firstAt = issuerLink.firstAt = undefined;
    const client = new Client(command, link.origin + path, { ...trust, ...home });
    const deadline = setTimeout(() => client.close(), DEADLINE_MS);
    try {
      await client.initialize(LISTS);
      return performance.now() - Math.min(link.firstAt, issuerLink.firstAt ?? Infinity);
    } finally {
      clearTimeout(deadline);
      await client.close();
    }
  }

  async function signIns(command) {
    const [home, lapsed] = [attendedHome(t), attendedHome(t)];
    settings.tokenSeconds = SHORT_TOKEN_SECONDS;
    await open(command, '/signed-in', lapsed).finally(() => (settings.tokenSeconds = undefined));
    const expiry = sleep(SHORT_TOKEN_SECONDS * 1000);
    const first = await open(command, '/signed-in', home);
    const stored = await open(command, '/signed-in', home);
    await expiry;
    return {
      'a stored sign-in': stored,
      'a refresh': await open(command, '/signed-in', lapsed),
      'a first sign-in': first,
    };
  }

  const samples = samplesOf(contenders(bridges));
  for (let round = 0; round < rounds; round++) {
    for (const [name, command] of Object.entries(contenders(bridges))) {
      const translating = name === 'mcp-remote' ? [...command, '{url}', '--protocol', 'auto'] : command;
      const others = {
        'a translated start': [translating, '/modern'],
        'HTTP+SSE': [command, '/sse'],
        'a redirect to a trailing slash': [command, '/moved'],
      };
      await samples.take(name, signIns(command).then(inRoundTrips));
      for (const [figure, where] of Object.entries(others))
        await samples.take(
          name,
          open(...where).then((ms) => inRoundTrips({ [figure]: ms })),
        );
    }
  }
  print('round trips, first connection to three lists', samples.medians());
}
