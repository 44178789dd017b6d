# Everybody may knock. The file server then checks their rights in the namespace that they ask about.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trainyard-user
  namespace: trainyard-system
rules:
  - apiGroups: [trainyard.dev]
    resources: [logins]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [trainyard-settings]
    verbs: [get]
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["trainyard-operator:files"]
    verbs: [get, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trainyard-user
  namespace: trainyard-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trainyard-user}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
# No API serves podfiles. It stands for what the file server lets a pod do: get
# its namespace's archives and its job's outputs, and update its own outputs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trainyard-pod
rules:
  - apiGroups: [trainyard.dev]
    resources: [podfiles]
    verbs: [get, update]
---
# An administrator may narrow the subjects; install leaves them as it finds them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trainyard-pod
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: trainyard-pod}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts"}
