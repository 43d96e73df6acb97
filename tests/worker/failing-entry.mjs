// The gateway with objects that fail, as they do when the platform resets one.
export { default } from './entry.mjs';

export class GatewaySession {
  fetch() {
    throw new Error('reset');
  }
}
