# The least that proves that all ranks found each other.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: all-reduce
spec:
  pytorchReplicaSpecs:
    Master: &replica
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: pytorch
              image: localhost/python:e2e
              command: [python3, all_reduce.py]
    Worker: *replica
