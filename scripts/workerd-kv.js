// The service behind a KV binding on plain workerd, which has none of its own. One Durable Object holds the keys.
const isLive = (entry) => entry && !(entry.expiration <= Date.now() / 1000);

export class Namespace {
  constructor({ storage }) {
    this.storage = storage;
  }

  async fetch(request) {
    const { pathname, searchParams: query } = new URL(request.url);
    const key = decodeURIComponent(pathname.slice(1));
    if (!key) return this.list(query.get('prefix') ?? '');
    if (request.method === 'GET') {
      const entry = await this.storage.get(key);
      return isLive(entry) ? new Response(entry.value) : new Response(null, { status: 404 });
    }
    if (request.method === 'DELETE') {
      await this.storage.delete(key);
    } else {
      const seconds = Number(query.get('expiration_ttl'));
      const expiration = seconds
        ? Math.floor(Date.now() / 1000) + seconds
        : Number(query.get('expiration')) || undefined;
      const metadata = request.headers.get('cf-kv-metadata') ?? undefined;
      await this.storage.put(key, { value: await request.arrayBuffer(), expiration, metadata });
    }
    return new Response();
  }

  async list(prefix) {
    const entries = [...(await this.storage.list({ prefix }))].filter(([, entry]) => isLive(entry));
    const keys = entries.map(([name, { expiration, metadata }]) => ({ name, expiration, metadata }));
    return Response.json({ keys, list_complete: true });
  }
}

export default { fetch: (request, { KEYS }) => KEYS.get(KEYS.idFromName('all')).fetch(request) };
