# Two Keras workers that train one model in lockstep.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: fashion-mnist-keras
spec:
  tfReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: tensorflow
              image: localhost/fashion-mnist-tensorflow:dev # built from the Dockerfile here
              command: [python3, train.py]
              resources:
                requests: {cpu: 250m, memory: 1Gi}
