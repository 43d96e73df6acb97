// The gateway, with a line in the log each time that the runtime constructs an object.
import { GatewaySession as Session } from './entry.mjs';

export { default } from './entry.mjs';

export class GatewaySession extends Session {
  constructor(state, env) {
    super(state, env);
    console.log(JSON.stringify({ type: 'constructed', object: state.id.toString() }));
  }
}
