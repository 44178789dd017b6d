# Two PyTorch ranks that train one model.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: fashion-mnist
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: Never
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
      restartPolicy: Never
      template: *pod
