# A script that fails at once.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: failing
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: pytorch
              image: localhost/python:e2e
              command: [sh, -c, "echo the loss is NaN >&2; exit 42"]
