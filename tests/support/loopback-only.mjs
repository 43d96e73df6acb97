// Preloaded into server-everything, which has no option to listen on loopback alone or to name the port it got.
import { Server } from 'node:net';

const { listen } = Server.prototype;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), '127.0.0.1', () => console.log(`port ${this.address().port}`));
};
