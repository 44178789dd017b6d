import { setToken } from './api.js';
import { command, problem } from './components.js';
import { h } from './dom.js';
import { field, form } from './forms.js';

/** Asks for a token. The address stays, so the wanted page follows. */
export function signIn(failure, retry) {
  document.title = 'Sign in · Trainyard';
  // Another tab may be the one that trainyard ui opens.
  const adopt = event => event.key === 'trainyard.token' && page.isConnected && retry();
  addEventListener('storage', adopt);
  const work = ({ token }) => {
    setToken((token.match(/token=(\w+)/)?.[1] ?? token).replace(/\W/g, ''));
    return retry();
  };
  const page = h('main.sign-in', h('.card.stack',
    h('.brand', h('img', { src: '/ui/static/icon.svg', alt: '' }), 'Trainyard'),
    h('h1', 'Sign in'),
    h('p.muted', 'This command opens the dashboard and prints its address. For a cluster, use the address printed by the command that serves this port.'),
    command('trainyard ui'),
    failure && problem(new Error(failure)),
    form({ submit: 'Sign in', work, id: 'sign-in' }, field({ label: 'Address or token', name: 'token', type: 'password', required: true }))));
  return page;
}
