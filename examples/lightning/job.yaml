# Two Lightning nodes in a plain Kubernetes Job. Submit it with "trainyard run", which
# gives each pod its rank, the world size and the address of rank 0; kubectl does not.
# If one pod fails, both start again from the last epoch.
apiVersion: batch/v1
kind: Job
metadata:
  name: fashion-mnist-lightning
  annotations:
    trainyard.dev/checkpoints: "true"
    trainyard.dev/restart-group: "true"
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 3
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: lightning
          image: localhost/fashion-mnist-lightning:dev # built from the Dockerfile here
          command: [python3, train.py]
          resources:
            requests: {cpu: 250m, memory: 1Gi}
