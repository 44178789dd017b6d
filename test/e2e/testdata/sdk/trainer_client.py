"""Uses Kubeflow Trainer's SDK as its users do. Arguments: NAMESPACE IMAGE HOST_PATH."""

import logging
import sys

from kubeflow.trainer import CustomTrainer, KubernetesBackendConfig, TrainerClient, options

namespace, image, host_path = sys.argv[1:4]
logging.basicConfig(level=logging.WARNING)


def add_up(base):
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    total = torch.tensor(base ** dist.get_rank())
    dist.all_reduce(total)
    print(f"rank={dist.get_rank()} total={total.item()}")
    dist.destroy_process_group()


def python_of_the_host():
    """Containers get their Python from the node."""
    if not image:
        return []
    pod = options.PodSpecPatch(
        volumes=[{"name": "python", "hostPath": {"path": host_path}}],
        containers=[
            options.ContainerPatch(
                name="node", volume_mounts=[{"name": "python", "mountPath": host_path}]
            )
        ],
    )
    template = options.JobTemplatePatch(
        spec=options.JobSpecPatch(template=options.PodTemplatePatch(spec=pod))
    )
    jobs = options.JobSetSpecPatch(
        replicated_jobs=[options.ReplicatedJobPatch(name="node", template=template)]
    )
    spec = options.TrainingRuntimeSpecPatch(template=options.JobSetTemplatePatch(spec=jobs))
    return [options.RuntimePatch(training_runtime_spec=spec)]


client = TrainerClient(KubernetesBackendConfig(namespace=namespace))
if sys.argv[4:] == ["resumed"]:
    print(
        "status:",
        client.wait_for_job_status("resumed", {"Running"}, timeout=120, polling_interval=1).status,
    )
    sys.exit()

print("runtimes:", *sorted(runtime.name for runtime in client.list_runtimes()))
trainer = CustomTrainer(func=add_up, func_args={"base": 10}, num_nodes=2, image=image or None)
name = client.train(trainer=trainer, options=python_of_the_host())
job = client.wait_for_job_status(name, timeout=240, polling_interval=1)
print("status:", job.status, *sorted(f"{step.name}={step.status}" for step in job.steps))
for step in ("node-0", "node-1"):
    print(
        step, *(line for line in client.get_job_logs(name, step=step) if line.startswith("rank="))
    )
print("events:", any(event.reason == "TrainJobSucceeded" for event in client.get_job_events(name)))
print("listed:", [job.name for job in client.list_jobs()] == [name])
client.delete_job(name)
print("left:", client.list_jobs())
