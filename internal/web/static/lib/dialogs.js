import { h } from './dom.js';
import { form } from './forms.js';
import { sentence } from './format.js';

/** Shows a short message, or for longer an Error or one with warnings. */
export function toast(message, warnings = []) {
  const failed = message instanceof Error;
  const text = failed ? `${message.status === 403 ? 'You are not allowed to do this. ' : ''}${sentence(message.message)}` : [message, ...warnings.map(sentence)].join('\n');
  const element = h('.toast', { class: failed && 'failed', role: failed ? 'alert' : null }, h('p', text),
    h('button', { type: 'button', 'aria-label': 'Dismiss', onclick: () => element.remove() }, '×'));
  document.getElementById('toasts').append(element);
  setTimeout(() => element.remove(), failed || warnings.length ? 20000 : 5000);
}

/** Shows a form above the page, until its work succeeds. Resolves to what that returned (or true), or to false if it is cancelled. */
export function dialog({ title, submit, kind, work = () => true }, ...children) {
  return new Promise(resolve => {
    let outcome = false;
    const close = () => element.close();
    const onclose = () => {
      removeEventListener('hashchange', close);
      element.remove();
      resolve(outcome);
    };
    const element = h('dialog', { 'aria-label': title, onclose }, h('h2', title), form({
      submit, kind, beside: h('button.button', { type: 'button', onclick: close }, 'Cancel'),
      async work(values) {
        outcome = (await work(values)) ?? true;
        close();
      },
    }, children));
    addEventListener('hashchange', close);
    document.body.append(element);
    element.showModal();
  });
}

/** Asks before something that cannot be undone. */
export const confirm = ({ title, text, submit, work }) => dialog({ title, submit, work, kind: 'danger' }, h('p', text));
