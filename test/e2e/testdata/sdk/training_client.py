"""Uses the Training Operator's SDK as its users do. Arguments: NAMESPACE IMAGE HOST_PATH."""

import sys

from kubeflow.training import TrainingClient
from kubernetes.client import V1HostPathVolumeSource, V1Volume, V1VolumeMount

namespace, image, host_path = sys.argv[1:4]


def add_up(parameters):
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    total = torch.tensor(parameters["base"] ** dist.get_rank())
    dist.all_reduce(total)
    print(f"rank={dist.get_rank()} total={total.item()}")
    dist.destroy_process_group()


# Containers get their Python from the node.
in_image = {
    "base_image": image,
    "volumes": [V1Volume(name="python", host_path=V1HostPathVolumeSource(path=host_path))],
    "volume_mounts": [V1VolumeMount(name="python", mount_path=host_path)],
}
client = TrainingClient(namespace=namespace)
client.create_job(
    name="sum",
    train_func=add_up,
    parameters={"base": 10},
    num_workers=2,
    num_procs_per_worker=1,
    **(in_image if image else {}),
)
client.wait_for_job_conditions("sum", polling_interval=1, wait_timeout=240)
print("succeeded:", client.is_job_succeeded("sum"))
for selection in ({}, {"is_master": False, "replica_type": "worker"}):
    logs, _ = client.get_job_logs("sum", **selection)
    for pod, text in logs.items():
        print(pod, *(line for line in text.splitlines() if line.startswith("rank=")))
_, events = client.get_job_logs("sum", verbose=True)
print("events:", *sorted(events))
print("listed:", *(job.metadata.name for job in client.list_jobs()))
client.delete_job("sum")
print("left:", client.list_jobs())
