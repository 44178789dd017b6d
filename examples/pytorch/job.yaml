# Two PyTorch ranks that train one model. If one fails, both start again from the last epoch.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: fashion-mnist
  annotations:
    trainyard.dev/checkpoints: "true"
    trainyard.dev/restart-group: "true"
    trainyard.dev/retry-exit-codes: 1-255
spec:
  runPolicy: {backoffLimit: 3}
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: ExitCode
      template: &pod
        spec:
          containers:
            - name: pytorch
              image: localhost/fashion-mnist-pytorch:dev # built from the Dockerfile here
              command: [python3, train.py]
              resources:
                requests: {cpu: 250m, memory: 1Gi}
    Worker:
      replicas: 1
      restartPolicy: ExitCode
      template: *pod
