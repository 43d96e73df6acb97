// Shakes hands with the server that the query names, and shows the outcome.
import { createBridge } from 'mcp-gangway';

async function shakeHands({ url, input }) {
  return new Response(new Blob([input]).stream().pipeThrough(await createBridge({ url }))).text();
}

void shakeHands(Object.fromEntries(new URLSearchParams(location.search)))
  .catch(String)
  .then((text) => (document.body.appendChild(document.createElement('output')).textContent = text));
