"""Prepare Fashion-MNIST and train on it, with kfp 1.8 and two component.yaml files."""

import sys
from pathlib import Path

from kfp import compiler, components, dsl
from kubernetes import client

HERE = Path(__file__).parent
prepare = components.load_component_from_file(str(HERE / "prepare.yaml"))
train = components.load_component_from_file(str(HERE / "train.yaml"))


@dsl.pipeline(name="fashion")
def fashion(count: int = 20000, epochs: int = 2) -> None:
    prepared = prepare(count=count).set_display_name("Prepare the data")
    trained = train(data=prepared.outputs["data"], epochs=epochs).set_gpu_limit(1)
    # Kubeflow needs this for a DataLoader's workers. Trainyard keeps it, and would add it.
    memory = client.V1EmptyDirVolumeSource(medium="Memory")
    trained.add_volume(client.V1Volume(name="shm", empty_dir=memory))
    trained.add_volume_mount(client.V1VolumeMount(name="shm", mount_path="/dev/shm"))


if __name__ == "__main__":
    compiler.Compiler().compile(fashion, sys.argv[1] if sys.argv[1:] else "pipeline.yaml")
