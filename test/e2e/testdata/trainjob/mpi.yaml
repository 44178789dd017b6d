apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata: {name: openmpi}
spec:
  mlPolicy:
    mpi: {runLauncherAsNode: true}
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            spec:
              template:
                spec:
                  containers:
                    - name: node
                      image: localhost/mpi
                      command: [/usr/sbin/sshd, -De]
                      readinessProbe: {tcpSocket: {port: 22}, periodSeconds: 1}
        - name: launcher
          template:
            metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
            spec:
              backoffLimit: 0
              template:
                spec:
                  containers: [{name: node, image: localhost/mpi}]
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: mpi}
spec:
  runtimeRef: {kind: TrainingRuntime, name: openmpi}
  trainer:
    numNodes: 3
    command: [mpirun, --allow-run-as-root, --hostfile, /etc/mpi/hostfile, python3, -c]
    args:
      - |
        import os
        import socket
        from mpi4py import MPI

        # On one machine the variable tells pods apart, and over SSH the host name does.
        pod = (os.environ.get("TRAINYARD_REPLICA"), socket.gethostname())
        total, pods = MPI.COMM_WORLD.allreduce(10**MPI.COMM_WORLD.rank), MPI.COMM_WORLD.allgather(pod)
        print(f"total={total} pods={len(set(pods))}")
