import { links } from './pipelines/links.js';
import { showExperiment, showOverview } from './pipelines/overview.js';
import { showPipeline } from './pipelines/pipeline.js';
import { showRun } from './pipelines/run.js';
import { showSchedule } from './pipelines/schedules.js';
import { showStart } from './pipelines/start.js';

export const routes = [
  { path: '/pipelines', title: 'Pipelines', render: showOverview },
  { path: '/pipelines/runs/:namespace/:name', render: showRun },
  { path: '/pipelines/uploaded/:namespace/:name', render: showPipeline },
  { path: '/pipelines/uploaded/:namespace/:name/start', render: showStart },
  { path: '/pipelines/schedules/:namespace/:name', render: showSchedule },
  { path: '/pipelines/experiments/:namespace/:name', render: showExperiment },
  ...links,
];
