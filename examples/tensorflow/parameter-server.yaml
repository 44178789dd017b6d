# A chief, a parameter server and two workers. The job is done when the chief is.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: fashion-mnist-ps
spec:
  tfReplicaSpecs:
    Chief:
      replicas: 1
      template: &pod
        spec:
          containers:
            - name: tensorflow
              image: localhost/fashion-mnist-tensorflow:dev # built from the Dockerfile here
              command: [python3, parameter_server.py]
              resources:
                requests: {cpu: 250m, memory: 1Gi}
    PS:
      replicas: 1
      template: *pod
    Worker:
      replicas: 2
      template: *pod
