# A runtime of your own. Each job gets a volume, a first step fills it, and then the nodes start.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata:
  name: torch-with-numbers
  labels:
    trainer.kubeflow.org/framework: torch
spec:
  mlPolicy:
    torch: {}
  template:
    spec:
      volumeClaimPolicies:
        - templates:
            - metadata:
                name: initializer
              spec:
                accessModes: [ReadWriteOnce] # nodes on several machines need ReadWriteMany
                resources:
                  requests:
                    storage: 100Mi
      replicatedJobs:
        - name: dataset-initializer
          template:
            metadata:
              labels:
                trainer.kubeflow.org/trainjob-ancestor-step: dataset-initializer
            spec:
              template:
                spec:
                  containers:
                    - name: dataset-initializer
                      image: busybox
                      command: [sh, -c, 'seq "${STORAGE_URI#count://}" > /workspace/numbers']
                      volumeMounts: &workspace
                        - {name: initializer, mountPath: /workspace}
        - name: node
          dependsOn:
            - {name: dataset-initializer, status: Complete}
          template:
            metadata:
              labels:
                trainer.kubeflow.org/trainjob-ancestor-step: trainer
            spec:
              template:
                spec:
                  containers:
                    - name: node
                      image: pytorch/pytorch:2.13.0-cuda13.0-cudnn9-runtime
                      volumeMounts: *workspace
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: sum
spec:
  runtimeRef: {kind: TrainingRuntime, name: torch-with-numbers}
  initializer:
    dataset:
      storageUri: count://1000
  trainer:
    numNodes: 2
    command: [torchrun, --no-python, python3, -c]
    args:
      - |
        import os
        import torch
        import torch.distributed as dist

        dist.init_process_group("gloo")
        with open("/workspace/numbers") as numbers:
            share = [int(line) for line in numbers][dist.get_rank() :: dist.get_world_size()]
        total = torch.tensor(sum(share))
        dist.all_reduce(total)
        print(f"{os.environ['TEAM']} read {len(share)} numbers, and all add up to {total.item()}")
        dist.destroy_process_group()
    env:
      - name: TEAM
        valueFrom:
          fieldRef: {fieldPath: "metadata.labels['example.com/team']"}
  runtimePatches:
    - manager: example.com/platform
      trainingRuntimeSpec:
        template:
          spec:
            replicatedJobs:
              - name: node
                template:
                  spec:
                    template:
                      metadata:
                        labels: {example.com/team: vision}
