# Two Keras workers that train one model in lockstep. If one fails, both start again from the last epoch.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: fashion-mnist-keras
  annotations:
    trainyard.dev/checkpoints: "true"
    trainyard.dev/restart-group: "true"
    trainyard.dev/retry-exit-codes: 1-255
spec:
  successPolicy: AllWorkers # by default worker 0 alone decides, and the other may end a minute later
  runPolicy: {backoffLimit: 3}
  tfReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: ExitCode
      template:
        spec:
          containers:
            - name: tensorflow
              image: localhost/fashion-mnist-tensorflow:dev # built from the Dockerfile here
              command: [python3, train.py]
              resources:
                requests: {cpu: 250m, memory: 1Gi}
