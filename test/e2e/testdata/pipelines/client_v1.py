"""Uses kfp 1.8's client, and its compiler's loops, conditions and recursion: HOST TOKEN."""

import base64
import io
import json
import os
import sys
import tarfile
import tempfile

import kfp
from kfp import components, dsl

host, token = sys.argv[1:]


def shell(name, script, output):
    container = {
        "image": os.environ.get("IMAGE") or "unused:1",
        "command": ["sh", "-ec", script, "sh", {"inputValue": "n"}, {"outputPath": output}],
    }
    ports = {"inputs": [{"name": "n"}], "outputs": [{"name": output}]}
    text = json.dumps({"name": name, **ports, "implementation": {"container": container}})
    return components.load_component_from_text(text)


less = shell("less", 'expr "$1" - 1 >"$2" || true', "left")
score = shell(
    "score",
    """printf '{"metrics": [{"name": "bad", "numberValue": "n/a"}, """
    """{"name": "n", "numberValue": %s}]}' "$1" >"$2" """,
    "mlpipeline_metrics",
)


@dsl.graph_component
def count_down(n):
    left = less(n).output
    with dsl.Condition(left > 0):
        count_down(left)


@dsl.pipeline(name="counting")
def counting(start: int = 1):
    count_down(start)
    with dsl.ParallelFor([5, 7]) as item:
        score(item)


client = kfp.Client(host=host, existing_token=token)
experiment = client.create_experiment("old")
with tempfile.TemporaryDirectory() as folder:
    kfp.compiler.Compiler().compile(counting, package := folder + "/counting.tar.gz")
    uploaded = client.upload_pipeline(package, "counting")
    version = client.upload_pipeline_version(package, "again", pipeline_name="counting")
assert [(each.name, each.value) for each in uploaded.parameters] == [("start", "1")]
assert client.list_pipelines().pipelines[0].default_version.id == version.id
assert client.list_pipeline_versions(uploaded.id).total_size == 2

direct = client.create_run_from_pipeline_func(counting, {"start": 3}, experiment_name="old")
by_id = client.run_pipeline(experiment.id, "by id", version_id=version.id)
detail = direct.wait_for_run_completion(120)
assert detail.run.status == "Succeeded", detail.run
assert sorted(metric.number_value for metric in detail.run.metrics) == [5, 7], detail.run.metrics
nodes = json.loads(detail.pipeline_runtime.workflow_manifest)["status"]["nodes"].values()
rounds = [node for node in nodes if node["displayName"] == "less"]
assert sorted(node["outputs"]["parameters"][0]["value"] for node in rounds) == ["0", "1", "2"]
outermost = min((node["id"] for node in rounds), key=len)
packed = client.runs.read_artifact(direct.run_id, outermost, "less-left").data
with tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed))) as archive:
    assert archive.extractfile("data").read() == b"2\n"
assert [each.id for each in client.list_runs(experiment_id=experiment.id).runs][1:] == [by_id.id]

job = client.create_recurring_run(
    experiment.id, "nightly", cron_expression="0 0 2 * * *", pipeline_id=uploaded.id
)
assert job.enabled and job.trigger.cron_schedule.cron == "0 0 2 * * *"
client.disable_job(job.id)
assert not client.list_recurring_runs(experiment_id=experiment.id).jobs[0].enabled
client.delete_job(job.id)
client.delete_pipeline(uploaded.id)
assert client.get_pipeline_id("counting") is None
print("all held")
