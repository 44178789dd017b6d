import { redirect } from '../lib/router.js';

export const routes = [{ path: '/', render: () => redirect('/runs') }];
