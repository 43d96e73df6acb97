// What the benchmark's server answers, as JSON. Large results are made once.
const INFO = { name: 'benchmark', version: '1.0.0' };
const CAPABILITIES = { tools: { listChanged: true }, prompts: {}, resources: {} };
const TOOLS = ['echo', 'measure', 'image', 'trickle', 'rows', 'progress'];

const made = new Map();
const once = (name, make) => made.get(name) ?? made.set(name, Buffer.from(make())).get(name);

const tool = (name) => ({
  name,
  description: `Does what ${name} says, "quickly".`,
  inputSchema: { type: 'object', properties: { text: { type: 'string' }, size: { type: 'number' } } },
  annotations: { readOnlyHint: true },
});

const row = (_, id) => ({ id, title: `Row "${id}" – naïve\n`, open: id % 2 === 0, score: id / 8 });

function large(name, size) {
  if (name === 'rows') return { content: [], structuredContent: { rows: Array.from({ length: size }, row) } };
  return { content: [{ type: 'image', mimeType: 'image/png', data: 'iVBORw0K'.repeat(size / 8) }] };
}

export function resultOf({ method, params }, isModern) {
  const json = (result) => JSON.stringify(isModern ? { resultType: 'complete', ...result } : result);
  const cached = isModern && { ttlMs: 60_000, cacheScope: 'public' };
  switch (method) {
    case 'initialize':
      return json({ protocolVersion: params.protocolVersion, capabilities: CAPABILITIES, serverInfo: INFO });
    case 'server/discover':
      return json({ supportedVersions: ['2026-07-28'], capabilities: CAPABILITIES, ...cached });
    case 'prompts/list':
    case 'resources/list':
      return json({ [method.split('/')[0]]: [], ...cached });
    case 'tools/list': {
      // A cursor asks for a page of that many more tools.
      const length = Number(params?.cursor ?? 0);
      const names = () => [...TOOLS, ...Array.from({ length }, (_, index) => `get_${index}`)];
      return once(`${isModern} tools ${length}`, () => json({ tools: names().map(tool), ...cached }));
    }
    case 'tools/call': {
      const { text, size } = params.arguments;
      if (params.name === 'progress') return json({ content: [] });
      if (params.name === 'echo') return json({ content: [{ type: 'text', text }] });
      if (params.name === 'measure') return json({ content: [{ type: 'text', text: String(text.length) }] });
      return once(`${isModern} ${params.name} ${size}`, () => json(large(params.name, size)));
    }
    default:
      return json({});
  }
}
