// Leads the links that Kubeflow's client prints to their pages. Its IDs are NAMESPACE.NAME.
import { empty } from '../../lib/components.js';
import { h } from '../../lib/dom.js';
import { href, namespace, redirect, runHref } from '../../lib/router.js';
import { versionRoute } from './pipeline.js';
import { experimentHref, pipelineHref, scheduleHref } from './shared.js';

function parse(id) {
  const [namespace, ...name] = id.split('.');
  return name.length ? { namespace, name: name.join('.') } : null;
}

/** A step is told its run's UID instead, and may have put that in a link. */
async function toRun(view, named) {
  const run = named ?? (await view.get('/pipeline-runs', { namespace: namespace() })).rows.find(row => row.uid === view.params.id);
  return run && runHref({ ...run, kind: 'PipelineRun' });
}

/** kfp 1.8 puts a new version's ID where its pipeline's belongs. */
async function toPipeline(view, named) {
  if (!named || view.params.version) return named && pipelineHref(named, { version: parse(view.params.version)?.name });
  const version = await view.get(versionRoute(named)).catch(() => null); // the pipeline's page reports any trouble
  return version ? pipelineHref({ ...named, name: version.pipeline }, { version: version.name }) : pipelineHref(named);
}

const link = (path, find) => ({
  path, section: 'pipelines',
  async render(view) {
    const address = await find(view, parse(view.params.id));
    if (address) return view.signal.aborted || redirect(address);
    view.root.append(empty({ title: 'Nothing has this ID', text: 'It may have been deleted, or the link may be for another Kubeflow.', action: h('a.button', { href: href('/pipelines') }, 'See all pipelines') }));
  },
});

export const links = [
  link('/runs/details/:id', toRun),
  link('/pipelines/details/:id', toPipeline),
  link('/pipelines/details/:id/version/:version', toPipeline),
  link('/experiments/details/:id', (_, named) => named && experimentHref(named)),
  link('/recurringrun/details/:id', (_, named) => named && scheduleHref(named)),
];
