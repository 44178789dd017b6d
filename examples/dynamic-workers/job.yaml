# A parameter server, and workers whose number may change while they train.
# The job is done when worker 0 is.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: spirals-dynamic-workers
spec:
  enableDynamicWorker: true
  tfReplicaSpecs:
    PS:
      replicas: 1
      template: &pod
        spec:
          containers:
            - name: tensorflow
              image: localhost/spirals-dynamic-workers:dev # built from the Dockerfile here
              command: [python3, train.py]
              resources:
                requests: {cpu: 250m, memory: 512Mi}
    Worker:
      replicas: 2
      template: *pod
