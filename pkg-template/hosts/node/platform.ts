import type { Platform } from '../../core/platform.ts';
import { systemDefaults } from '../../system/defaults.ts';
import { socketClient } from '../../system/socket-client.ts';

export const platform: Platform = { ...systemDefaults, http: () => socketClient({}) };
