# As a process, this needs a mount namespace for its own mountPath.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: mount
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
              command: [ls, /trainyard-e2e-data]
              volumeMounts:
                - {name: data, mountPath: /trainyard-e2e-data}
          volumes:
            - {name: data, emptyDir: {}}
