// The page that an authorization server sends the sign-in window back to.
import { relaySignInReturn } from 'mcp-gangway';

const landing = await relaySignInReturn();
document.querySelector('h1')!.textContent = landing?.ok ? 'Signed in' : 'Not signed in';
document.querySelector('p')!.textContent = landing?.message ?? 'No sign-in is under way. You can close this window.';
