// What the example server offers: one tool for each thing that a client has to handle.
import { setTimeout as sleep } from 'node:timers/promises';
import {
  acceptedContent,
  inputRequired,
  inputResponse,
  McpServer,
  ResourceTemplate,
} from '@modelcontextprotocol/server';
import { z } from 'zod';
import { drawFlag, FLAGS } from './flag.mjs';

const MILES_TO = { Bergen: 420, Dublin: 610, Lisbon: 1080, Reykjavik: 1150 };
const port = z.enum(Object.keys(MILES_TO));
const say = (text) => ({ content: [{ type: 'text', text }] });

/** `logbook` is an array that outlives the server, of which there is one per request or session. */
export function createHarbour(logbook) {
  const instructions = 'A small harbour office, for trying MCP clients. Only the logbook is kept, in memory.';
  const server = new McpServer({ name: 'harbour', title: 'Harbour', version: '1.0.0' }, { instructions });
  addTools(server, logbook);
  addResources(server, logbook);
  server.registerPrompt(
    'passage_plan',
    {
      title: 'Passage plan',
      description: 'Asks a model to plan a passage.',
      argsSchema: z.object({
        destination: z.string().describe('Where to sail'),
        season: z.string().optional().describe('When to sail'),
      }),
    },
    ({ destination, season = 'summer' }) => ({
      messages: [{ role: 'user', content: { type: 'text', text: `Plan a passage to ${destination} in ${season}.` } }],
    }),
  );
  return server;
}

function addTools(server, logbook) {
  const tool = (name, { input = {}, ...about }, run) =>
    server.registerTool(name, { annotations: { readOnlyHint: true }, inputSchema: z.object(input), ...about }, run);

  tool(
    'plan_voyage',
    {
      title: 'Plan a voyage',
      description: 'Works out how long a voyage takes.',
      input: {
        destination: port.describe('The port to sail to'),
        knots: z.number().min(1).max(40).default(12).describe('Cruising speed'),
        round_trip: z.boolean().default(false).describe('Sail back as well'),
        cargo: z.array(z.string()).optional().describe('What is on board'),
      },
      outputSchema: z.object({ miles: z.number(), hours: z.number() }),
    },
    ({ destination, knots, round_trip, cargo = [] }) => {
      const miles = MILES_TO[destination] * (round_trip ? 2 : 1);
      const hours = Math.round(miles / knots);
      const load = cargo.length > 0 ? `, carrying ${cargo.join(' and ')}` : '';
      const text = `${destination}${round_trip ? ' and back' : ''}: ${miles} miles in ${hours} hours${load}.`;
      return { ...say(text), structuredContent: { miles, hours } };
    },
  );

  tool(
    'load_cargo',
    {
      title: 'Load cargo',
      description: 'Pretends to load crates one by one. It reports progress, and stops when it is cancelled.',
      input: {
        crates: z.int().min(1).max(1000).default(10).describe('How many crates'),
        delay_ms: z.int().min(0).max(10_000).default(400).describe('Milliseconds for each crate'),
      },
    },
    async ({ crates, delay_ms }, { mcpReq }) => {
      const progressToken = mcpReq._meta?.progressToken;
      for (let progress = 1; progress <= crates; progress++) {
        await sleep(delay_ms, undefined, { signal: mcpReq.signal });
        const params = { progressToken, progress, total: crates, message: `Crate ${progress} is aboard` };
        if (progressToken !== undefined) await mcpReq.notify({ method: 'notifications/progress', params });
      }
      return say(`All ${crates} crates are aboard.`);
    },
  );

  tool(
    'hoist_flag',
    {
      title: 'Hoist a flag',
      description: 'Draws an international signal flag, and says what it means.',
      input: { flag: z.enum(Object.keys(FLAGS)).default('Papa').describe('The name of the flag') },
    },
    ({ flag }) => ({
      content: [
        { type: 'image', mimeType: 'image/png', data: drawFlag(flag).toString('base64') },
        { type: 'text', text: `${flag}: ${FLAGS[flag].meaning}` },
      ],
    }),
  );

  const stay = z.object({
    vessel: z.string().min(1).meta({ title: 'Vessel name' }),
    nights: z.int().min(1).max(30).default(2).meta({ title: 'Nights' }),
  });
  tool(
    'quote_berth',
    { title: 'Quote a berth', description: 'Asks you about your stay (an elicitation), and names a price.' },
    (_, { mcpReq: { inputResponses } }) => {
      if (inputResponse(inputResponses, 'stay').kind === 'missing') {
        const question = inputRequired.elicit({ message: 'Which vessel, and for how long?', requestedSchema: stay });
        return inputRequired({ inputRequests: { stay: question } });
      }
      const answer = acceptedContent(inputResponses, 'stay', stay);
      return say(answer ? `A berth for ${answer.vessel} costs ${answer.nights * 35} euros.` : 'No quote, then.');
    },
  );

  tool('run_aground', { title: 'Run aground', description: 'Always fails, to show what an error looks like.' }, () => ({
    ...say('The keel is in the sand. Wait for high tide.'),
    isError: true,
  }));

  tool('whoami', { title: 'Who am I?', description: 'Says whose token the server has verified.' }, (_, { http }) => {
    if (!http?.authInfo) return say('You are anonymous: this server is open.');
    const { extra, scopes } = http.authInfo;
    return say(
      `You are ${extra.subject}, with ${scopes.length > 0 ? `the scopes: ${scopes.join(', ')}` : 'no scopes'}.`,
    );
  });

  tool(
    'write_log',
    {
      title: 'Write in the logbook',
      description: 'Adds a line to the logbook resource. This is the one tool that is not read-only.',
      input: { entry: z.string().min(1).max(1000).describe('What happened') },
      annotations: { readOnlyHint: false, destructiveHint: false },
    },
    ({ entry }) => say(`Entry ${logbook.push(entry)}: ${entry}`),
  );
}

function addResources(server, logbook) {
  server.registerResource(
    'logbook',
    'harbour://logbook',
    { title: 'Logbook', description: 'The lines that write_log has added.', mimeType: 'text/plain' },
    ({ href }) => ({
      contents: [{ uri: href, mimeType: 'text/plain', text: logbook.join('\n') || 'No entries yet.' }],
    }),
  );
  server.registerResource(
    'port',
    new ResourceTemplate('harbour://ports/{name}', { list: undefined }),
    { title: 'Port', description: `The distance to one of: ${port.options.join(', ')}.`, mimeType: 'application/json' },
    ({ href }, { name }) => {
      if (!port.safeParse(name).success) throw new Error(`There is no port called ${name}.`);
      return {
        contents: [{ uri: href, mimeType: 'application/json', text: JSON.stringify({ name, miles: MILES_TO[name] }) }],
      };
    },
  );
}
