# The launcher reaches its workers through Trainyard's agent, so the image needs no sshd.
apiVersion: kubeflow.org/v1
kind: MPIJob
metadata:
  name: linear-mpi
spec:
  slotsPerWorker: 2
  mpiReplicaSpecs:
    Launcher:
      template:
        spec:
          containers:
            - name: mpi
              image: localhost/linear-mpi:dev
              command: [mpirun, -n, "4", python3, train.py]
              env:
                # Open MPI asks for both before it runs as root.
                - {name: OMPI_ALLOW_RUN_AS_ROOT, value: "1"}
                - {name: OMPI_ALLOW_RUN_AS_ROOT_CONFIRM, value: "1"}
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: mpi
              image: localhost/linear-mpi:dev
