# Replicas that say who they are, then wait for SIGUSR1 to succeed.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: idle
spec:
  pytorchReplicaSpecs:
    Master: &replica
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: pytorch
              image: localhost/python:e2e
              command:
                - sh
                - -c
                - |
                  trap "exit 0" USR1
                  trap "exit 143" TERM
                  echo "rank=$RANK world=$WORLD_SIZE"
                  sleep 600 &
                  wait
    Worker: *replica
