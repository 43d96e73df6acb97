import { render } from 'preact';
import { App, type Example } from './view/app.tsx';

/** Filled in by the bundler. */
declare const EXAMPLES: Example[];

render(<App examples={EXAMPLES} />, document.body);
