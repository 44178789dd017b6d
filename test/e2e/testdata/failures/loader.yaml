# A /dev/shm that is too small for one batch.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: loader
spec:
  pytorchReplicaSpecs:
    Master:
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: pytorch
              image: localhost/python:e2e
              command: [python3, loader.py]
              volumeMounts:
                - {name: small, mountPath: /dev/shm}
          volumes:
            - name: small
              emptyDir: {medium: Memory, sizeLimit: 16Mi}
