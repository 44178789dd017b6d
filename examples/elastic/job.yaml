# Three workers, of which two are enough. Change their number while they train:
#   kubectl scale pytorchjob/spirals-elastic --replicas 2
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: spirals-elastic
spec:
  nprocPerNode: "1"
  elasticPolicy:
    minReplicas: 2
    maxReplicas: 3
    maxRestarts: 10 # each worker that leaves costs the others one
    rdzvConf: # notice changes sooner than torchrun's 15 s and 30 s
      - {key: keep_alive_interval, value: "2"}
      - {key: last_call_timeout, value: "3"}
  pytorchReplicaSpecs:
    Worker:
      replicas: 3
      restartPolicy: ExitCode
      template:
        spec:
          containers:
            - name: pytorch
              image: localhost/spirals-elastic:dev # built from the Dockerfile here
              command: [torchrun, train.py]
              env: # with the store that torchrun shares by default, a late worker cannot join
                - {name: TORCH_DISABLE_SHARE_RDZV_TCP_STORE, value: "1"}
              resources:
                requests: {cpu: 250m, memory: 512Mi}
