# The operator. "trainyard install" fills in the image and the file store.
apiVersion: v1
kind: Namespace
metadata:
  name: trainyard-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: trainyard-operator
  namespace: trainyard-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trainyard-operator
rules:
  # Patch stores the retry ledger; delete carries out ttlSecondsAfterFinished; create is for pipelines' steps.
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs, tfjobs, xgboostjobs, jaxjobs, paddlejobs, mxjobs, mpijobs]
    verbs: [get, list, watch, create, patch, delete]
  # Finalizers are what blockOwnerDeletion is checked against.
  - apiGroups: [kubeflow.org]
    resources:
      - pytorchjobs/status
      - tfjobs/status
      - xgboostjobs/status
      - jaxjobs/status
      - paddlejobs/status
      - mxjobs/status
      - mpijobs/status
      - pytorchjobs/finalizers
      - tfjobs/finalizers
      - xgboostjobs/finalizers
      - jaxjobs/finalizers
      - paddlejobs/finalizers
      - mxjobs/finalizers
      - mpijobs/finalizers
    verbs: [update]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs/status, trainjobs/finalizers]
    verbs: [update]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainingruntimes, clustertrainingruntimes]
    verbs: [get]
  # Where kubectl or Helm has installed it, it adds the default runtimes.
  - apiGroups: [trainer.kubeflow.org]
    resources: [clustertrainingruntimes]
    resourceNames: [torch-distributed, jax-distributed, xgboost-distributed, deepspeed-distributed]
    verbs: [create, patch]
  # Schedules make runs, and Kubeflow's client acts through the operator, which checks its caller's rights.
  - apiGroups: [trainyard.dev]
    resources: [pipelineruns, pipelineschedules, pipelineexperiments, pipelinedefinitions, pipelineversions]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [trainyard.dev]
    resources: [pipelineruns/status, pipelineruns/finalizers, pipelineschedules/status]
    verbs: [update]
  # An Experiment makes Trials and a Suggestion, and each Trial a job.
  - apiGroups: [kubeflow.org]
    resources: [experiments]
    verbs: [get, list, watch, patch]
  - apiGroups: [kubeflow.org]
    resources: [trials]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [kubeflow.org]
    resources: [suggestions]
    verbs: [get, create, update]
  - apiGroups: [kubeflow.org]
    resources: [experiments/status, experiments/finalizers, trials/status, trials/finalizers]
    verbs: [update]
  # kfp 1.8 and Kubeflow's notebooks name accounts that most namespaces lack. A notebook's own pulls images as the default one does.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [pipeline-runner, default-editor, default]
    verbs: [get]
  # A notebook gets a StatefulSet, a policy that keeps other pods out, and an account with one role. Patch stops an idle one.
  - apiGroups: [kubeflow.org]
    resources: [notebooks]
    verbs: [get, list, watch, patch]
  - apiGroups: [kubeflow.org]
    resources: [notebooks/status, notebooks/finalizers]
    verbs: [update]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, update]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [trainyard-notebook]
    verbs: [bind]
  # The claims that a runtime gives each of its jobs, and those that pipelines make and delete.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create, patch, delete]
  # Patch lifts a scheduling gate, and stops a pod that outlives its job.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, delete]
  # A job's host file, keys and autoscaler. None is listed, and no Secret is read.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, create, patch, delete]
  # A job's gang, for Volcano or the coscheduling plug-in.
  - apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch, create, patch, delete]
  # Some findings rest on the events of a job's pods, and on what the nodes really use.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create, patch]
  - apiGroups: [metrics.k8s.io]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # The file store has to know whether a plain Job still exists. The queue suspends and resumes those with its label.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  # A plain Job's pod on a lost node has no kubelet to say that it has ended.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # What the queue shares out, and in which order.
  - apiGroups: [""]
    resources: [nodes, resourcequotas, limitranges]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  # The file server asks who a caller is and what they may do.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [trainyard-login]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trainyard-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: trainyard-operator}
subjects:
  - {kind: ServiceAccount, name: trainyard-operator, namespace: trainyard-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trainyard-operator
  namespace: trainyard-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [trainyard-operator]
    verbs: [get, update]
  # Create is for the dry runs that test the policy.
  - apiGroups: [trainyard.dev]
    resources: [logins]
    verbs: [get, list, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trainyard-operator
  namespace: trainyard-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trainyard-operator}
subjects:
  - {kind: ServiceAccount, name: trainyard-operator, namespace: trainyard-system}
---
# Whoever may edit or view a namespace may do the same to its jobs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trainyard-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [kubeflow.org]
    resources:
      - pytorchjobs
      - tfjobs
      - xgboostjobs
      - jaxjobs
      - paddlejobs
      - mxjobs
      - mpijobs
      - pytorchjobs/scale
      - jaxjobs/scale
      - paddlejobs/scale
      - experiments
      - trials
      - notebooks
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs, trainingruntimes]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [trainyard.dev]
    resources: [pipelineruns, pipelineschedules, pipelineexperiments, pipelinedefinitions, pipelineversions]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trainyard-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [kubeflow.org]
    resources:
      - pytorchjobs
      - tfjobs
      - xgboostjobs
      - jaxjobs
      - paddlejobs
      - mxjobs
      - mpijobs
      - pytorchjobs/scale
      - jaxjobs/scale
      - paddlejobs/scale
      - pytorchjobs/status
      - tfjobs/status
      - xgboostjobs/status
      - jaxjobs/status
      - paddlejobs/status
      - mxjobs/status
      - mpijobs/status
      - experiments
      - experiments/status
      - trials
      - trials/status
      - suggestions
      - notebooks
      - notebooks/status
    verbs: [get, list, watch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs, trainjobs/status, trainingruntimes]
    verbs: [get, list, watch]
  - apiGroups: [trainyard.dev]
    resources: [pipelineruns, pipelineruns/status, pipelineschedules, pipelineschedules/status, pipelineexperiments, pipelinedefinitions, pipelineversions]
    verbs: [get, list, watch]
---
# For the pods that show waiting jobs to an autoscaler. Every ordinary pod displaces
# them, and they are above the -10 under which the Cluster Autoscaler adds no node.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: trainyard-placeholder
value: -9
preemptionPolicy: Never
description: Pods that stand in for those of jobs in Trainyard's queue.
---
apiVersion: v1
kind: Service
metadata:
  name: trainyard-operator
  namespace: trainyard-system
spec:
  selector:
    app.kubernetes.io/name: trainyard-operator
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
    - {name: files, port: 8082, targetPort: files}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trainyard-operator
  namespace: trainyard-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: trainyard-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trainyard-operator
    spec:
      serviceAccountName: trainyard-operator
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: IMAGE
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
            - {name: files, containerPort: 8082}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 2
          # No memory limit: use follows the number of pods in jobs, and a
          # restart would only list them all again.
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
