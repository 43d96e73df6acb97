// A whole stdio bridge: `deno run --allow-net deno.ts <url>`.
import { createBridge } from 'mcp-gangway';

const bridge = await createBridge({ url: Deno.args[0] });
await Deno.stdin.readable.pipeThrough(bridge).pipeTo(Deno.stdout.writable);
