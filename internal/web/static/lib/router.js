// Shows the page that the address's fragment names.
import { get, path, session, withQuery } from './api.js';
import { empty, problem } from './components.js';
import { h, patch } from './dom.js';
import { poll } from './poll.js';

let leave = new AbortController();
let stop = new AbortController();
let show = () => {};

function here() {
  const [route, ...query] = location.hash.slice(1).split('?');
  return { route: route.replace(/(.)\/$/, '$1') || '/', query: new URLSearchParams(query.join('?')) };
}

/** The namespace that the picker shows. Empty is all. */
export function namespace() {
  const chosen = here().query.get('ns') ?? session.namespace;
  return chosen === '*' ? '' : chosen;
}

/** The namespace to make things in, which is never all. */
export const ownNamespace = () => namespace() || session.ownNamespace;

/** The address of a route, which keeps the chosen namespace. */
export const href = (route, parameters) => `#${withQuery(route, { ns: here().query.get('ns'), ...parameters })}`;

/** The address of a run of any kind. */
export function runHref({ kind, namespace, name }, parameters) {
  if (kind === 'PipelineRun') return href(path`/pipelines/runs/${namespace}/${name}`, parameters);
  if (kind === 'Experiment') return href(path`/tuning/${namespace}/${name}`, parameters);
  return href(path`/jobs/${namespace}/${name}`, { kind, ...parameters });
}

/** Goes to a route, or to what href has returned. */
export function navigate(route, parameters) {
  const address = route.startsWith('#') ? route : href(route, parameters);
  if (address === location.hash) show();
  else location.hash = address;
}

/** navigate, without a step in the history. */
export const redirect = (route, parameters) => location.replace(route.startsWith('#') ? route : href(route, parameters));

function match(pattern, route) {
  const wanted = pattern.split('/'), given = route.split('/'), params = {};
  const fits = wanted.length === given.length && wanted.every((part, i) => {
    if (!part.startsWith(':')) return part === given[i];
    try {
      params[part.slice(1)] = decodeURIComponent(given[i]);
      return given[i] !== '';
    } catch {
      return false;
    }
  });
  return fits ? params : null;
}

/** What a page, or a part of one, works with until the signal aborts. */
function makeView(root, params, query, signal) {
  const notice = h('.view-notice'), body = h('.stack');
  const failures = new Map();
  const report = (source, error) => {
    if (error) failures.set(source, error);
    else failures.delete(source);
    patch(notice, [...failures.values()].slice(0, 1).map(problem));
  };
  root.replaceChildren(notice, body);
  return {
    root: body, params, query, signal,
    title: text => { document.title = `${text} · Trainyard`; },
    get: (route, parameters) => get(route, parameters, signal),
    fail: error => signal.aborted || error.name === 'AbortError' || report(root, error),
    poll: (work, every = 2000) => poll(signal, work, every, error => report(work, error)),
    /** Writes to the address without drawing the page again. */
    setQuery(changes, { push = false } = {}) {
      if (signal.aborted) return;
      for (const [name, values] of Object.entries(changes)) {
        query.delete(name);
        for (const value of [values].flat()) if (value != null && value !== '') query.append(name, value);
      }
      history[push ? 'pushState' : 'replaceState'](null, '', `#${here().route}${query.size ? `?${query}` : ''}`);
    },
    /** Returns a function that draws a part in the element, and ends the part that was there. */
    outlet(element) {
      let part;
      return render => {
        part?.abort();
        part = new AbortController();
        run(render, makeView(element, params, query, AbortSignal.any([signal, part.signal])));
      };
    },
  };
}

async function run(render, view) {
  try {
    await render(view);
  } catch (error) {
    view.fail(error);
  }
}

const nowhere = {
  title: 'Not found',
  render: view => view.root.append(empty({ title: 'There is no such page', text: 'The address may be mistyped.', action: h('a.button', { href: href('/runs') }, 'See all runs') })),
};

export function startRouter(routes, main, shown) {
  // A route with fewer variables is the more exact.
  const ordered = routes.toSorted((a, b) => a.path.split(':').length - b.path.split(':').length);
  show = () => {
    leave.abort();
    leave = new AbortController();
    const { route, query } = here();
    const page = ordered.find(candidate => match(candidate.path, route)) ?? nowhere;
    const view = makeView(main, page.path ? match(page.path, route) : {}, query, leave.signal);
    view.title(page.title ?? 'Dashboard');
    shown(page.section ?? route.split('/')[1], page.path?.includes(':'));
    if (document.activeElement === document.body || document.activeElement.matches('nav a')) main.focus({ preventScroll: true });
    scrollTo(0, 0);
    run(page.render, view);
  };
  stop = new AbortController();
  addEventListener('hashchange', show, { signal: stop.signal });
  show();
}

export function stopRouter() {
  leave.abort();
  stop.abort();
}

/** Shows the same page for another namespace, or its section if it is about one thing. */
export function chooseNamespace(name, section) {
  const { route, query } = here();
  const kept = section ? new URLSearchParams() : query;
  kept.delete('page');
  if (name === session.namespace) kept.delete('ns');
  else kept.set('ns', name || '*');
  navigate(`#${section ? `/${section}` : route}${kept.size ? `?${kept}` : ''}`);
}
