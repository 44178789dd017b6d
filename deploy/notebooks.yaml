# What a notebook may do in its own namespace: all that Kubeflow's SDKs need to submit work and follow it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trainyard-notebook
rules:
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs, tfjobs, xgboostjobs, jaxjobs, paddlejobs, mxjobs, mpijobs, experiments, trials]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [kubeflow.org]
    resources: [suggestions, experiments/status, trials/status]
    verbs: [get, list, watch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainingruntimes]
    verbs: [get, list, watch]
  - apiGroups: [trainyard.dev]
    resources: [pipelineruns, pipelineschedules, pipelineexperiments, pipelinedefinitions, pipelineversions]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods, pods/log, events]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, create]
