import { problem } from './components.js';
import { h, patch } from './dom.js';
import { icon } from './icons.js';
import { debounce } from './poll.js';

/** Options are texts, or [value, text] pairs. */
export const select = (options, attributes) =>
  h('select', attributes, options.map(option => (Array.isArray(option) ? option : [option, option])).map(([value, text]) => h('option', { value, key: value }, text)));

/** A labelled control whose id is field-NAME. It is a select if it has options; type may also be textarea, checkbox or file. */
export function field({ label, name, hint, options, type = 'text', ...rest }) {
  const id = rest.id ?? `field-${name}`;
  const attributes = { id, name, 'aria-describedby': hint && `${id}-hint`, spellcheck: 'false', autocomplete: 'off', ...rest };
  const control = options ? select(options, attributes) : type === 'textarea' ? h('textarea', attributes) : h('input', { type, ...attributes });
  return h('.field', { class: type === 'checkbox' && 'inline' }, h('label', { for: id }, label), control, hint && h('p.hint', { id: `${id}-hint` }, hint));
}

/** A form that hands its values, by name, to work, and shows a failure in place. */
export function form({ submit, work, kind = 'primary', beside, id }, ...children) {
  const failure = h('.view-notice'), send = h('button.button', { type: 'submit', class: kind }, submit);
  async function onsubmit(event) {
    event.preventDefault();
    if (send.hasAttribute('aria-busy')) return;
    send.setAttribute('aria-busy', 'true');
    patch(failure);
    try {
      await work(Object.fromEntries(new FormData(event.currentTarget)));
    } catch (error) {
      patch(failure, problem(error));
    }
    send.removeAttribute('aria-busy');
  }
  return h('form.stack', { id, onsubmit }, children, failure, h('.row.form-actions', beside, send));
}

/** A box that calls changed with its text once typing pauses. */
export function searchBox({ label, changed, ...attributes }) {
  const tell = debounce(changed);
  return h('.search', icon('search'),
    h('input', { type: 'search', 'aria-label': label, placeholder: label, spellcheck: 'false', maxlength: 200, oninput: event => tell(event.target.value), ...attributes }));
}
