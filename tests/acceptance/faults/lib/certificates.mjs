// A certificate authority in a folder. Needs `openssl`.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

// Returns the authority, a server's certificate from it for `names`, and `issue` for more.
export function certifyIn(folder, names = 'DNS:localhost,IP:127.0.0.1') {
  function make(name, ...more) {
    const words = `req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=${name} -keyout ${name}.key -out ${name}.pem`;
    execFileSync('openssl', [...words.split(' '), ...more], { cwd: folder, stdio: 'pipe' });
    const [certFile, keyFile] = [join(folder, `${name}.pem`), join(folder, `${name}.key`)];
    return { certFile, keyFile, cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8') };
  }
  const issue = (name, ...more) =>
    make(name, '-CA', 'ca.pem', '-CAkey', 'ca.key', '-addext', 'basicConstraints=CA:FALSE', ...more);
  const { certFile: caFile, cert: ca } = make('ca');
  const { key, cert } = issue('server', '-addext', `subjectAltName=${names}`);
  return { caFile, ca, key, cert, issue };
}
