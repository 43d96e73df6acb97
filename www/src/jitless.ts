// Zod tries `eval` when the SDK's schemas load, which the page's policy would report. This is imported first.
import { config } from 'zod';

config({ jitless: true });
