// The command loads this as a file of its own, because even parsing it would slow every start.
export { SocksClient } from 'socks';
export { ERRORS } from 'socks/build/common/constants.js';
