import { path, send, withQuery } from '../../lib/api.js';
import { dialog, toast } from '../../lib/dialogs.js';
import { field } from '../../lib/forms.js';
import { navigate, ownNamespace } from '../../lib/router.js';
import { pipelineHref } from './shared.js';

/** Uploads a new pipeline, or a version of the given one. */
export async function upload(pipeline) {
  const made = await dialog({
    title: pipeline ? `Upload a version of ${pipeline.title}` : 'Upload a pipeline', submit: 'Upload',
    work({ file, title, description, namespace = pipeline.namespace }) {
      const parameters = { pipeline: pipeline?.name, file: file.name, description, title: title || (pipeline && new Date().toLocaleString('sv')) };
      return send('POST', withQuery(path`/pipelines/${namespace.trim()}`, parameters), file);
    },
  },
  field({ label: 'File', name: 'file', type: 'file', required: true, accept: '.yaml,.yml,.json,.zip,.gz,.tgz', hint: 'As kfp 2 or kfp 1.8 compiles it: YAML, JSON, zip or tar.gz.' }),
  field({ label: 'Name', name: 'title', maxlength: 200, placeholder: pipeline ? 'The date and time' : 'The pipeline’s own' }),
  field({ label: 'Description', name: 'description', maxlength: 2000, placeholder: 'The pipeline’s own' }),
  !pipeline && field({ label: 'Namespace', name: 'namespace', required: true, value: ownNamespace() }));
  if (!made) return;
  navigate(pipelineHref(made, { version: pipeline && made.version }));
  if (made.warnings?.length) toast(new Error(`It was uploaded, with warnings:\n${made.warnings.join('\n')}`));
}
