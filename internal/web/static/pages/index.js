// Each page exports its routes.
export * as home from './home.js';
export * as notebooks from './notebooks.js';
export * as runs from './runs.js';
export * as job from './job.js';
export * as compare from './compare.js';
