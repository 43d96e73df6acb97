// `npm run www`: serves the page on loopback, with an open and a protected example server to try it on.
import { install } from '../scripts/tools.mjs';

install('examples');
install('www');
const { startSite } = await import('./server/site.mjs');

const port = Number(process.env.PORT || 5180);
const { origin, examples } = await startSite(port).catch((error) => {
  if (error.syscall !== 'listen' && error.code !== 'ERR_SOCKET_BAD_PORT') throw error;
  console.error(`The page cannot be served (${error.message}). Set PORT to a free port.`);
  process.exit(1);
});
for (const { label, url } of examples) console.log(`${label}: ${url}`);
console.log(`\nThe page is at ${origin}/ until you press Ctrl+C.`);
