// What a form that starts something must ask, or say, on this machine.
import { session } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { field } from '../lib/forms.js';

/** Fields named asProcess and fit. A cluster needs neither. */
export async function placementFields(view) {
  if (!session.local) return [];
  const { runtime, folder } = await view.get('/placement');
  return [
    field({ label: 'Drop the GPUs and requests that this machine cannot meet', name: 'fit', type: 'checkbox' }),
    runtime === 'process' && h('p.muted.small', 'The commands run directly on this machine, in ', h('code', folder), ', as ', h('code', 'trainyard up'), ' was told.'),
    !runtime && field({
      label: 'Run as processes on this machine', name: 'asProcess', type: 'checkbox', required: true,
      hint: `Neither Docker nor Podman works here, so images cannot be used. The commands would run as you, with your files, in ${folder}.`,
    }),
  ];
}

export const placementOf = values => ({ fit: Boolean(values.fit), asProcess: Boolean(values.asProcess) });
