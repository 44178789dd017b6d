apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: jax}
spec:
  runtimeRef: {name: jax-distributed}
  trainer:
    numNodes: 2
    command: [python3, -c]
    args:
      - |
        import os
        import jax
        from jax.experimental import multihost_utils

        jax.config.update("jax_cpu_collectives_implementation", "gloo")
        jax.distributed.initialize(os.environ["JAX_COORDINATOR_ADDRESS"], int(os.environ["JAX_NUM_PROCESSES"]), int(os.environ["JAX_PROCESS_ID"]))
        total = multihost_utils.process_allgather(jax.numpy.array(10 ** jax.process_index())).sum()
        print(f"total={total}")
