import { loading } from '../lib/components.js';
import { h, patch } from '../lib/dom.js';

/** A live element: what draw makes of a route's answer. Draw also gets a function that asks again at once. */
export function live(view, route, parameters, draw, every) {
  const element = h('.stack', loading());
  const refresh = view.poll(async () => {
    try {
      patch(element, draw(await view.get(route, parameters), refresh));
    } catch (error) {
      if (element.querySelector(':scope > .loading') || error.status === 404) patch(element);
      throw error;
    }
  }, every);
  return element;
}
