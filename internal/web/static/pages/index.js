// Each page exports its routes.
export * as home from './home.js';
export * as notebooks from './notebooks.js';
