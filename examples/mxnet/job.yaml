# A scheduler, a parameter server and two workers. The job is done when the scheduler is.
apiVersion: kubeflow.org/v1
kind: MXJob
metadata:
  name: spirals-mxnet
spec:
  jobMode: MXTrain
  mxReplicaSpecs:
    Scheduler:
      replicas: 1
      template: &pod
        spec:
          containers:
            - name: mxnet
              image: localhost/spirals-mxnet:dev # built from the Dockerfile here
              command: [python3, train.py]
              resources:
                requests: {cpu: 250m, memory: 512Mi}
    Server:
      replicas: 1
      template: *pod
    Worker:
      replicas: 2
      template: *pod
