// Calls the server with the token.

const tokenKey = 'trainyard.token';
let signedOut = () => {}, replaced = null;

/** What the server says of itself: target, local, flags, version, namespace, ownNamespace and usualNamespace. */
export const session = {};

export const onSignedOut = handler => { signedOut = handler; };
export const setToken = token => localStorage.setItem(tokenKey, token);

/** Puts back the token that one from an address has replaced, as any site can link to a wrong one. Reports whether there was one. */
export function restoreToken() {
  const token = replaced;
  replaced = null;
  if (token) setToken(token);
  return Boolean(token);
}

/** Moves a token from the address to storage, and reports whether there was one. */
export function adoptToken() {
  if (!location.hash.startsWith('#token=')) return false;
  const rest = new URLSearchParams(location.hash.slice(1));
  replaced = localStorage.getItem(tokenKey);
  setToken(rest.get('token').replace(/\W/g, ''));
  const route = rest.get('to')?.startsWith('/') ? rest.get('to') : rest.has('ns') ? `/runs?ns=${encodeURIComponent(rest.get('ns'))}` : '/';
  history.replaceState(null, '', `#${route}`);
  return true;
}

/** A template for paths that escapes each value: path`/jobs/${namespace}/${name}`. */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/** Adds the parameters that have a value. */
export function withQuery(route, parameters = {}) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(parameters)) {
    for (const value of [values].flat()) if (value != null && value !== '' && value !== false) query.append(name, value);
  }
  return query.size ? `${route}?${query}` : route;
}

/** Sends a body as JSON, or as it is if it is a File or Blob. Throws an Error that has the status, which is 0 if nothing answered. */
export async function send(method, route, body, signal) {
  let response;
  try {
    response = await fetch(`/ui/api${route}`, {
      method, signal, headers: { Authorization: `Bearer ${localStorage.getItem(tokenKey) ?? ''}` },
      body: body === undefined || body instanceof Blob ? body : JSON.stringify(body),
    });
  } catch (error) {
    if (error.name === 'AbortError') throw error;
    throw Object.assign(new Error(`The dashboard’s server does not answer. Start it again with: ${['trainyard ui', session.flags].join(' ').trim()}`), { status: 0 });
  }
  if (response.ok) return response.json();
  if (response.status === 401 && route !== '/session') signedOut();
  const isJSON = response.headers.get('Content-Type') === 'application/json';
  throw Object.assign(new Error(isJSON ? (await response.json()).error : await response.text()), { status: response.status });
}

export const get = (route, parameters, signal) => send('GET', withQuery(route, parameters), undefined, signal);
export const post = (route, body = {}) => send('POST', route, body);

/** Returns a short-lived address for one of the server's file routes. */
export const fileURL = async (route, parameters) => (await post('/sign', { path: withQuery(route, parameters) })).url;

/** Has the browser save a file. */
export async function download(route, parameters) {
  const link = document.createElement('a');
  link.href = await fileURL(route, { ...parameters, download: 1 });
  link.download = '';
  link.click();
}
