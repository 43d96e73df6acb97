// Authorization servers and access proxies as they are deployed.
const PATHS = {
  issuer: undefined,
  registration_endpoint: '/idp/clients',
  authorization_endpoint: '/idp/consent',
  token_endpoint: '/idp/tokens',
};

export default {
  // getsentry/junior#832: an access proxy turns strangers away with a 302 to its login page, and names the resource's
  // metadata in a challenge of its own scheme.
  'a 302 whose challenge names resource metadata leads to a sign-in': async (t) => {
    const scene = await t.protect();
    const { server, authority, guard } = scene;
    server.intercept = (x) => {
      if (x.url.pathname !== server.path || x.headers.authorization) return false;
      const challenge = `Gate-Access resource_metadata="${server.origin}${guard.metadataPath}"`;
      x.send(302, '', { location: `${authority.origin}/login-page`, 'www-authenticate': challenge });
      return true;
    };
    await t.join(scene, { patience: 12_000 });
  },

  // heroku/heroku-mcp-server#226: the provider lists offline_access, and refuses prompt=consent.
  'a provider that refuses prompt=consent can be signed in to': async (t) => {
    const intercept = (x) => {
      if (x.step !== 'authorize' || x.fields.prompt !== 'consent') return false;
      const back = new URL(x.fields.redirect_uri);
      back.search = new URLSearchParams({
        error: 'invalid_request',
        error_description: 'that prompt is not offered',
        state: x.fields.state,
      });
      x.send(302, '', { location: back.href });
      return true;
    };
    const { user } = await t.signIn(
      { authority: { scopes: ['openid', 'offline_access'], intercept } },
      { patience: 12_000 },
    );
    t.check(user.browser.tabs.length <= 2, `${user.browser.tabs.length} tabs were opened`);
  },

  // home-assistant/core#181505: the metadata gives its endpoints as paths, and names no issuer.
  'metadata with relative endpoints and no issuer is read against its own address': async (t) => {
    await t.signIn({ authority: { metadata: () => PATHS } }, { patience: 12_000 });
  },

  // openai/codex#38973: the resource names a multi-tenant endpoint, whose metadata has a template for an issuer.
  'a multi-tenant provider whose issuer is a {tenantid} template can be signed in to': async (t) => {
    const label = function (x) {
      Object.getPrototypeOf(this).label.call(this, x);
      if (x.url.pathname === '/organizations/v2.0/.well-known/openid-configuration') x.step = 'metadata';
      else if (x.step === 'metadata') x.step = undefined;
    };
    const metadata = ({ origin }) => ({
      issuer: `${origin}/{tenantid}/v2.0`,
      jwks_uri: `${origin}/keys`,
      subject_types_supported: ['pairwise'],
      id_token_signing_alg_values_supported: ['RS256'],
    });
    const guard = {
      metadata: ({ authority }) => ({ authorization_servers: [`${authority.origin}/organizations/v2.0`] }),
    };
    await t.signIn({ authority: { label, metadata }, guard }, { patience: 12_000 });
  },
};
