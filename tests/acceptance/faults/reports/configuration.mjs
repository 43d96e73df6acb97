// Configurations that people have published.
export default {
  // gradusnikov/eclipse-chatgpt-plugin#130: a servlet reads a body without a charset as Latin-1, and garbles what it
  // stores. The only remedy on the user's side is to name the charset.
  'a Content-Type given with --header is sent, or the user is told that it is not': async (t) => {
    const [name, value] = ['Content-Type', 'application/json;charset=utf-8'];
    const server = await t.server();
    const client = t.launch(server.url, { args: ['--header', `${name}:${value}`] });
    client.allowExit = true;
    const initialize = Object.assign(client.send(client.draftInitialize()), { optional: true });
    await t.until(() => initialize.answers.length || client.bridge.ended, 'nothing happened', 10_000);
    const sent = server.log.findLast((x) => x.verb === 'POST')?.headers[name.toLowerCase()];
    const isTold = /content-type.*(ignored|cannot|not sent)/i.test(client.bridge.stderr);
    t.check(sent === value || isTold, `${sent} was sent, without a word`);
  },

  // anthropics/claude-code#69758, modelcontextprotocol/typescript-sdk#2208: one configuration serves people with a
  // token and people who sign in. For the second, the variable is empty.
  'an Authorization header with an empty token leaves the sign-in possible': async (t) => {
    const scene = await t.protect();
    scene.user.sandbox.env.LEDGER_TOKEN = '';
    await t.join(scene, { args: ['--header', 'Authorization:Bearer ${LEDGER_TOKEN}'], patience: 12_000 });
  },

  // homeassistant-ai/ha-mcp#554: a long random path segment is the server's only credential.
  'a key in the path of the URL reaches neither the log nor an error for the client': async (t) => {
    const key = t.secret();
    const server = await t.server({ path: `/hooks/${key}` });
    const client = t.launch(server.url);
    await client.handshake();
    server.refuse('refused', (x) => x.send(502, 'Bad Gateway'));
    const error = await client.error(client.call('refused'));
    t.check(
      !JSON.stringify(error).includes(key),
      `the client was sent the key: ${error.message.replaceAll(key, '<key>')}`,
    );
  },

  // A blend of NousResearch/hermes-agent#95042 (a SOCKS proxy breaks a server that NO_PROXY exempts) and
  // postmanlabs/postman-app-support#14256 (socks5h). --enable-proxy makes a loopback server count like any other.
  'a SOCKS proxy in the environment does not break a server that NO_PROXY exempts': async (t) => {
    const proxy = await t.server();
    const scene = await t.protect({ guard: { isPublic: () => true } });
    const HTTPS_PROXY = `socks5h://127.0.0.1:${proxy.port}`;
    Object.assign(scene.user.sandbox.env, { HTTPS_PROXY, NO_PROXY: '127.0.0.1,localhost' });
    await t.join(scene, { args: ['--enable-proxy'], patience: 10_000 });
  },

  // Published mcp-remote configurations name the transport as hosts do. mcp-remote warns and uses its default.
  'a configuration with --transport http still connects': async (t) => {
    await t.connect({}, { args: ['--transport', 'http'] });
  },

  // can1357/oh-my-pi#1338, gsd-build/gsd-2#2150: a server takes its key in the URL only, and the user names a variable
  // there, as they may in a header.
  'a variable in the URL is expanded, or the user is told that it is not': async (t) => {
    const key = t.secret();
    const intercept = (x) => x.url.searchParams.get('key') !== key && (x.json('{"error":"bad key"}', 403), true);
    const { server, user } = await t.protect({ guard: { isPublic: () => true }, intercept });
    user.sandbox.env.SKETCH_KEY = key;
    const client = user.launch(`${server.url}?key=\${SKETCH_KEY}`);
    client.allowExit = true;
    const initialize = Object.assign(client.send(client.draftInitialize()), { optional: true });
    await t.until(() => initialize.answers.length || client.bridge.ended, 'nothing happened', 10_000);
    if (initialize.answers[0]?.message.result) return;
    const literal = server.log.find((x) => x.url.searchParams.get('key') === '${SKETCH_KEY}');
    t.check(
      !literal,
      `the letters \${SKETCH_KEY} were sent as the key, and the client got ${t.brief(initialize.answers[0]?.text ?? 'nothing', 200)}`,
    );
  },
};
