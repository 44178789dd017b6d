"""kfp 1.8 pipelines that act on objects, in the image that IMAGE names."""

import os

from kfp import dsl

IMAGE = os.environ.get("IMAGE") or "unused:1"


def shell(name, script, **more):
    return dsl.ContainerOp(name=name, image=IMAGE, command=["sh", "-ec", script], **more)


@dsl.pipeline(name="share")
def share():
    claim = dsl.VolumeOp(name="claim", resource_name="data", size="1Mi", modes=["ReadWriteOnce"])
    script = 'echo from the claim >/mnt/note; echo 7 >"/tmp/outputs/n"'
    wrote = shell(
        "write", script, pvolumes={"/mnt": claim.volume}, file_outputs={"n": "/tmp/outputs/n"}
    )
    side = dsl.Sidecar("side", IMAGE, command=["sh", "-c", "trap 'exit' TERM; sleep 600 & wait"])
    read = shell("read", "cat /mnt/note", pvolumes={"/mnt": wrote.pvolume}, sidecars=[side])
    container = {"name": "say", "image": IMAGE, "command": ["echo", f"{wrote.output} in a job"]}
    job = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"generateName": "say-"},
        "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}},
    }
    dsl.ResourceOp(name="job", k8s_resource=job, success_condition="status.succeeded > 0")
    claim.delete().after(read)


@dsl.pipeline(name="trespass")
def trespass():
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "theirs"}}
    dsl.ResourceOp(name="delete", k8s_resource=claim, action="delete")
