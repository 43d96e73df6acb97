// Starts a program of the core, for one server or for several.
import { Launch, type Program } from '../generated/gangway.js';
import { Driver, type Surroundings } from './driver.ts';
import { inCore } from './errors.ts';
import { fetchClient } from './http.ts';
import { checkedNames, prepare } from './options.ts';
import type { Platform } from './platform.ts';
import { hasServers, type Member, Roster, rosterOf, type SharedOptions } from './roster.ts';
import type { BridgeOptions, SeveralServersOptions } from './types.ts';

/** The server or servers to reach. */
export type Destination = BridgeOptions | SeveralServersOptions | Roster;

interface Plan {
  shared: SharedOptions;
  servers?: Surroundings['servers'];
  begin(driver: Driver): Launch;
}

const httpFor = (platform: Platform, { fetch }: Pick<BridgeOptions, 'fetch'>) =>
  fetch ? fetchClient(fetch, platform.explain) : platform.http();

function planOne(platform: Platform, options: BridgeOptions): Plan {
  const { services, json } = prepare(platform, options);
  return { shared: options, begin: (driver) => new Launch(driver, services, json) };
}

function planSeveral(platform: Platform, { members, shared }: Roster): Plan {
  const { onEvent } = shared;
  const optionNames = checkedNames(shared.optionNames);
  const traits = { isObserved: !!onEvent, obeysCors: !!platform.cors, server: 0, optionNames };
  const servers: NonNullable<Plan['servers']> = [];

  function add(launched: Launch, { name, resolve, onMistake }: Member): void {
    try {
      const own = resolve();
      const { services, json } = prepare(own.platform, { ...own.options, onEvent }, servers.length + 1);
      inCore(() => launched.add(name, services, json));
      servers.push({ name, http: httpFor(own.platform, own.options) });
    } catch (error) {
      launched.addMistaken(name, onMistake(error));
    }
  }

  function begin(driver: Driver): Launch {
    const launched = new Launch(driver, { traits });
    try {
      for (const member of members) add(launched, member);
      return launched;
    } catch (error) {
      launched.free();
      throw error;
    }
  }
  return { shared, servers, begin };
}

function planFor(platform: Platform, destination: Destination): Plan {
  if (destination instanceof Roster) return planSeveral(platform, destination);
  return hasServers(destination)
    ? planSeveral(platform, rosterOf(platform, destination))
    : planOne(platform, destination);
}

/** Starts a bridge or a command. The platform must have been loaded. */
export function launch(
  platform: Platform,
  destination: Destination,
  start: (launch: Launch) => Program,
  write?: Surroundings['write'],
): Driver {
  const { shared, servers, begin } = planFor(platform, destination);
  const { log, onEvent, signal } = shared;
  signal?.throwIfAborted();
  const surroundings = { http: httpFor(platform, shared), servers, now: platform.now, log, onEvent, write };
  return new Driver(surroundings, (driver) => start(begin(driver)));
}
