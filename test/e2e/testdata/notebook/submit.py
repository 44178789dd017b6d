"""A notebook's cell, which names no cluster, credential or namespace of its own."""

import pathlib

import kfp
from kubeflow.training import TrainingClient
from kubernetes import client as k8s

IMAGE, HOST_PATH, OTHER = "{image}", "{host path}", "{other namespace}"


def fit():
    import time

    import torch

    x = torch.linspace(-1, 1, 64).unsqueeze(1)
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
    # It goes on until it is stopped, so that the test sees lines and points arrive.
    for epoch in range(600):
        loss = torch.nn.functional.mse_loss(model(x), 3 * x + 1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"epoch={epoch} loss={loss.item():.6f}", flush=True)
        time.sleep(0.5)


def refused(work):
    try:
        work()
    except Exception as error:
        return "403" in f"{error} {error.__context__}"
    return False


pathlib.Path("notes.txt").write_text("still here")
job = {"name": "from-cell", "train_func": fit, "num_workers": 1, "num_procs_per_worker": 1}
if IMAGE:
    job["base_image"] = IMAGE
    job["volumes"] = [k8s.V1Volume(name="python", host_path=k8s.V1HostPathVolumeSource(HOST_PATH))]
    job["volume_mounts"] = [k8s.V1VolumeMount(name="python", mount_path=HOST_PATH)]
TrainingClient().create_job(**job)
kfp.Client().create_experiment("from-cell")
print("job refused:", refused(lambda: TrainingClient(namespace=OTHER).create_job(**job)))
print("kfp refused:", refused(lambda: kfp.Client().create_experiment("theirs", namespace=OTHER)))
