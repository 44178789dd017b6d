// A subject is {namespace, name, kind, step}: a run of any kind, or one step of a pipeline's.
import { path } from '../lib/api.js';

export const routeOf = ({ namespace, name }, rest = '') => path`/jobs/${namespace}/${name}` + rest;
export const queryOf = ({ kind, step }, more) => ({ kind, step, ...more });

/** Reads one of a subject's routes. */
export const ask = (view, subject, rest, more) => view.get(routeOf(subject, rest), queryOf(subject, more));

/** Reports whether nothing more will happen, given the answer of the subject's own route. */
export const hasEnded = ({ summary }) => ['Succeeded', 'Failed', 'Deleted'].includes(summary.state);

/** Reports whether it ended long enough ago for its last lines and reports to have been stored. */
export const hasSettled = job => hasEnded(job) && !(Date.now() - Date.parse(job.summary.finishedAt) < 12000);
