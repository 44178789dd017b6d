# A stand-in for another installation: a CRD, and a Deployment that has a controller's rights and does nothing.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pytorchjobs.kubeflow.org}
spec:
  group: kubeflow.org
  names: {kind: PyTorchJob, plural: pytorchjobs}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: other-operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: other-operator}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create]}
  - {apiGroups: [kubeflow.org], resources: [pytorchjobs/status, pytorchjobs/finalizers], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: other-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: other-operator}
subjects: [{kind: ServiceAccount, name: other-operator}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: other-operator}
spec:
  selector: {matchLabels: {app: other-operator}}
  template:
    metadata: {labels: {app: other-operator}}
    spec:
      serviceAccountName: other-operator
      terminationGracePeriodSeconds: 1
      containers: [{name: manager, image: IMAGE, command: [sleep, "3600"]}]
