// The inputs that are timed, and how. Runs in every runtime.
// A contender is `request(method, params)`, which resolves to the result.

const MIB = 1024 * 1024;
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const shuffled = (values) =>
  values
    .map((value) => [Math.random(), value])
    .toSorted(([a], [b]) => a - b)
    .map(([, value]) => value);

export const META = {
  'io.modelcontextprotocol/protocolVersion': '2026-07-28',
  'io.modelcontextprotocol/clientInfo': { name: 'benchmark', version: '1.0.0' },
  'io.modelcontextprotocol/clientCapabilities': {},
};
export const OPENING = {
  protocolVersion: '2025-11-25',
  capabilities: {},
  clientInfo: { name: 'benchmark', version: '1.0.0' },
};

function expect(actual, expected) {
  if (actual !== expected) throw new Error(`A wrong answer: ${String(actual).slice(0, 100)}`);
}

const call = async (request, name, input) => (await request('tools/call', { name, arguments: input })).content[0];
const echo = async (request, text) => expect((await call(request, 'echo', { text })).text, text);
const picture = (name, size) => async (request) => expect((await call(request, name, { size })).data.length, size);

/** Each takes a scale, so that ten times the size can be timed too. */
export const SHAPES = {
  // Clocks in browsers and Workers are coarse, so small calls are timed fifty at a time.
  small: () => ({ name: 'small call', calls: 50, warmUp: 30, rounds: 41, run: (request) => echo(request, 'hello') }),
  busy: () => ({
    name: '32 small calls at once',
    calls: 10,
    warmUp: 10,
    rounds: 21,
    run: (request) => Promise.all(Array.from({ length: 32 }, () => echo(request, 'hello'))),
  }),
  image: (scale = 1) => ({
    name: `${+(8 * scale).toFixed(1)} MiB image`,
    rounds: 21,
    run: picture('image', 8 * Math.round(MIB * scale)),
  }),
  escapes(scale = 1) {
    const text = '"\\\n\t\u0001é'.repeat(Math.round((4 * MIB * scale) / 16));
    return { name: `${+(4 * scale).toFixed(1)} MiB of escapes, both ways`, run: (request) => echo(request, text) };
  },
  trickle: (scale = 1) => ({
    name: `${40 * scale} KiB event, 7 bytes at a time`,
    rounds: 5,
    run: picture('trickle', 40960 * scale),
  }),
  tools: (scale = 1) => ({
    name: `list of ${5000 * scale} tools`,
    run: async (request) => {
      const { tools } = await request('tools/list', { cursor: `${5000 * scale}` });
      expect(tools.filter(({ name }) => name.startsWith('get_')).length, 5000 * scale);
    },
  }),
  flood: (scale = 1) => ({
    name: `${4000 * scale} calls at once`,
    warmUp: 1,
    rounds: 5,
    run: (request) => Promise.all(Array.from({ length: 4000 * scale }, (_, index) => echo(request, `${index}`))),
  }),
};

/** The median milliseconds of each contender. They take turns, so that noise hits all alike. */
export async function time(contenders, { run, calls = 1, warmUp = 3, rounds = 15 }) {
  const samples = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = -warmUp; round < rounds; round++) {
    // In a fixed order, the caller's garbage collections keep falling on the same contender.
    for (const [name, request] of shuffled(Object.entries(contenders))) {
      const began = performance.now();
      for (let count = 0; count < calls; count++) await run(request);
      if (round >= 0) samples[name].push((performance.now() - began) / calls);
    }
  }
  return Object.fromEntries(Object.entries(samples).map(([name, times]) => [name, median(times)]));
}

export async function timeAll(contenders, shapes) {
  const rows = {};
  for (const shape of shapes) rows[shape.name] = await time(contenders, shape);
  return rows;
}
