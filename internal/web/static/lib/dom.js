// Builds and updates elements. Text only ever becomes text nodes.

const listeners = new WeakMap();
const keys = new WeakMap();

function dispatch(event) {
  return listeners.get(this)[event.type]?.call(this, event);
}

function listen(element, handlers) {
  listeners.set(element, handlers);
  for (const type of Object.keys(handlers)) element.addEventListener(type, dispatch);
}

const present = children => children.flat(Infinity).filter(child => child != null && child !== false && child !== '');
const nodes = children => present(children).map(child => (child instanceof Node ? child : document.createTextNode(String(child))));

function build(create, selector, children) {
  const [tag, ...classes] = selector.split('.');
  const element = create(tag || 'div');
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  const handlers = {};
  element.append(...nodes(children));
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || (value === false && !name.startsWith('aria-'))) continue;
    if (name.startsWith('on')) handlers[name.slice(2)] = value;
    else if (name === 'key') keys.set(element, value);
    else if (name === 'class') classes.push(value);
    else if (name === 'style') for (const [property, text] of Object.entries(value)) element.style.setProperty(property, text);
    else if (name === 'value' && (tag === 'select' || tag === 'textarea')) element.value = value;
    else element.setAttribute(name, value === true && !name.startsWith('aria-') ? '' : value);
  }
  if (classes.length) element.setAttribute('class', classes.join(' ').trim());
  listen(element, handlers);
  return element;
}

/** h('a.button', {href, onclick, key, style: {width: '5%'}}, ...children). Null, false and '' are left out. */
export const h = (selector, ...children) => build(tag => document.createElement(tag), selector, children);

/** h for SVG. */
export const svg = (selector, ...children) => build(tag => document.createElementNS('http://www.w3.org/2000/svg', tag), selector, children);

/**
 * Makes parent's children like these, touching only what differs, so focus, selection, typed text and scroll stay.
 * The new elements may be thrown away: a handler finds its own as event.currentTarget.
 */
export function patch(parent, ...children) {
  const old = [...parent.childNodes];
  const keyed = new Map(old.filter(node => keys.has(node)).map(node => [keys.get(node), node]));
  const unkeyed = old.filter(node => !keys.has(node));
  const wanted = nodes(children).map(fresh => {
    let match;
    if (keys.has(fresh)) {
      match = keyed.get(keys.get(fresh));
      keyed.delete(keys.get(fresh));
    } else {
      const at = unkeyed.findIndex(node => alike(node, fresh));
      if (at >= 0) [match] = unkeyed.splice(at, 1);
    }
    if (match?.nodeName !== fresh.nodeName) return fresh;
    if (match !== fresh) update(match, fresh);
    return match;
  });
  const kept = new Set(wanted);
  for (const node of old) if (!kept.has(node)) node.remove();
  const focused = document.activeElement;
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({ preventScroll: true });
}

const alike = (a, b) => a.nodeName === b.nodeName && a.id === b.id && a.classList?.[0] === b.classList?.[0];

function update(node, fresh) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  const persons = name => name === 'open' || (name === 'aria-busy' && node.nodeName === 'BUTTON');
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name) && !persons(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) === value || persons(name)) continue;
    if (name === 'style') node.style.cssText = value;
    else node.setAttribute(name, value);
  }
  if (node.type === 'checkbox' || node.type === 'radio') node.checked = fresh.checked;
  listen(node, listeners.get(fresh) ?? {});
  const chosen = fresh.value;
  patch(node, [...fresh.childNodes]);
  if (node.nodeName === 'SELECT' && node !== document.activeElement) node.value = chosen;
}
