# The runtimes that a TrainJob can name from the start, under the names and with the images
# that Kubeflow Trainer 2.3 has. One that an administrator has made or changed is left alone.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata:
  name: torch-distributed
  labels: {trainer.kubeflow.org/framework: torch}
spec:
  mlPolicy: {numNodes: 1, torch: {}}
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
            spec:
              template:
                spec:
                  containers: [{name: node, image: "pytorch/pytorch:2.13.0-cuda13.0-cudnn9-runtime"}]
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata:
  name: jax-distributed
  labels: {trainer.kubeflow.org/framework: jax}
spec:
  mlPolicy: {numNodes: 1, jax: {}}
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
            spec:
              template:
                spec:
                  containers: [{name: node, image: "nvcr.io/nvidia/jax:25.10-py3"}]
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata:
  name: xgboost-distributed
  labels: {trainer.kubeflow.org/framework: xgboost}
spec:
  mlPolicy: {numNodes: 1, xgboost: {}}
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
            spec:
              template:
                spec:
                  containers: [{name: node, image: "ghcr.io/kubeflow/trainer/xgboost-runtime:v2.3.0"}]
---
# OpenMPI. The image has the user mpiuser, whose sshd listens on port 2222.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata:
  name: deepspeed-distributed
  labels: {trainer.kubeflow.org/framework: deepspeed}
spec:
  mlPolicy:
    numNodes: 1
    mpi: {runLauncherAsNode: true, sshAuthMountPath: /home/mpiuser/.ssh}
  template:
    spec:
      successPolicy: {operator: All, targetReplicatedJobs: [launcher]}
      replicatedJobs:
        - name: node
          template:
            spec:
              template:
                spec:
                  securityContext: &mpiuser {runAsUser: 1000, fsGroup: 1000}
                  containers:
                    - name: node
                      image: &image ghcr.io/kubeflow/trainer/deepspeed-runtime:v2.3.0
                      command: [/usr/sbin/sshd, -De, -f, /home/mpiuser/.sshd_config]
                      readinessProbe: {tcpSocket: {port: 2222}, periodSeconds: 2}
        - name: launcher
          template:
            metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
            spec:
              template:
                spec:
                  securityContext: *mpiuser
                  containers: [{name: node, image: *image}]
---
apiVersion: v1
kind: Namespace
metadata:
  name: kubeflow-system
---
# Kubeflow's SDK warns unless it can read this. The version is that of the API that is served.
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubeflow-trainer-public
  namespace: kubeflow-system
data:
  kubeflow_trainer_version: v2.3.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trainyard-runtimes
rules:
  - apiGroups: [trainer.kubeflow.org]
    resources: [clustertrainingruntimes]
    verbs: [get, list, watch]
---
# A role in one namespace cannot grant this, and the SDK needs it. Keep secrets out of these runtimes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trainyard-runtimes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: trainyard-runtimes}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trainyard-trainer-public
  namespace: kubeflow-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeflow-trainer-public]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trainyard-trainer-public
  namespace: kubeflow-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trainyard-trainer-public}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
