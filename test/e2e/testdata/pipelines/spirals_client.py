"""Submits the example in the working folder with kfp's client: HOST TOKEN IMAGE MOUNT."""

import sys
from pathlib import Path

import kfp
import yaml

host, token, image, mount = sys.argv[1:]
sys.path.insert(0, ".")
kfp.compiler.Compiler().compile(__import__("pipeline").spirals, "compiled.yaml")
if image:
    spec = yaml.safe_load(Path("compiled.yaml").read_text())
    mounts = {}
    for label in "exec-preprocess", "exec-evaluate":
        spec["deploymentSpec"]["executors"][label]["container"]["image"] = image
        if mount:
            mounts[label] = {"pvcMount": [{"constant": "python", "mountPath": mount}]}
    platform = {"platforms": {"kubernetes": {"deploymentSpec": {"executors": mounts}}}}
    Path("compiled.yaml").write_text(yaml.safe_dump_all([spec, platform]))

client = kfp.Client(host=host, existing_token=token)
started = client.create_run_from_pipeline_package("compiled.yaml", {"count": 5000, "epochs": 6})
run = client.wait_for_run_completion(started.run_id, timeout=280, sleep_duration=1)
print("name:", run.run_id.split(".")[1])
print("state:", run.state, run.error)
for task in run.run_details.task_details:
    for name, output in task.outputs.items():
        print(task.display_name, name, *output.artifact_ids)
