# Two nodes fit one line together, on the runtime that every installation has.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: line
spec:
  runtimeRef:
    name: torch-distributed
  trainer:
    numNodes: 2
    command: [torchrun, --no-python, python3, -c]
    args:
      - |
        import torch
        import torch.distributed as dist

        dist.init_process_group("gloo")
        rank, size = dist.get_rank(), dist.get_world_size()
        # Each rank has one point of y = 3x + 2, and one point cannot fix a line.
        x = torch.linspace(-1, 1, size)[rank].reshape(1, 1)
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
        optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
        for _ in range(100):
            optimizer.zero_grad()
            (model(x) - (3 * x + 2)).square().mean().backward()
            optimizer.step()
        print(f"rank {rank} of {size}: y = {model.module.weight.item():.2f}x + {model.module.bias.item():.2f}")
        dist.destroy_process_group()
