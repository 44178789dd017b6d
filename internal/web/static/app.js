// Signs in, and then hands the page to the router.
import { adoptToken, get, onSignedOut, restoreToken, session } from './lib/api.js';
import { frame } from './lib/frame.js';
import { startRouter, stopRouter } from './lib/router.js';
import { signIn } from './lib/signin.js';
import * as pages from './pages/index.js';

async function start(problem) {
  stopRouter();
  try {
    Object.assign(session, await get('/session'));
  } catch (error) {
    if (error.status === 401 && restoreToken()) return start(problem);
    document.body.replaceChildren(signIn(error.status === 401 ? problem : error.message, () => start('That token is not this dashboard’s.')));
    return;
  }
  const { root, main, refresh } = frame();
  document.body.replaceChildren(root);
  startRouter(Object.values(pages).flatMap(page => page.routes), main, refresh);
}

onSignedOut(() => start('The dashboard no longer accepts this browser’s token.'));
addEventListener('hashchange', event => {
  if (!adoptToken()) return;
  event.stopImmediatePropagation();
  start('The token in that address is not this dashboard’s.');
});
start(adoptToken() ? 'The token in that address is not this dashboard’s.' : '');
