export interface NetworkOptions {
  /** For the whole of a connection's set-up: name, TCP, proxy and TLS. 0 is no limit. */
  connectTimeoutMs?: number | undefined;
  ipv4?: boolean | undefined;
  http1Only?: boolean | undefined;
  /** Certificates in PEM to trust besides the usual ones. */
  ca?: string[] | undefined;
  clientCertificate?: ClientCertificate | undefined;
  /** Whether loopback, too, goes through the proxy that the environment names. */
  proxyLoopback?: boolean | undefined;
  /** Connections to this host and port wait until its address is known. */
  pinned?: { host: string; address: Promise<string> } | undefined;
}

/** A chain and its key, in PEM. */
export interface ClientCertificate {
  /** It is a credential, and so is shown to this origin alone. */
  origin: string;
  cert: string;
  key: string;
}
