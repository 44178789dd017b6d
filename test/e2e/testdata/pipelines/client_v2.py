"""Uses all of kfp 2's client: HOST TOKEN."""

import base64
import io
import json
import sys
import tarfile
import time
import urllib.request

import flow
import kfp
from kfp_server_api import ApiException

host, token = sys.argv[1:]
client = kfp.Client(host=host, existing_token=token)


def refused(status, text, call, *args, **kwargs):
    try:
        call(*args, **kwargs)
    except ApiException as error:
        assert error.status == status and text in error.body, error
    else:
        raise AssertionError(f"{call.__name__} was not refused")


def until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)
    return result


def finish(run):
    return client.wait_for_run_completion(run.run_id, timeout=120, sleep_duration=0.2)


def fetch(path):
    request = urllib.request.Request(host + path, headers={"Authorization": "Bearer " + token})
    return urllib.request.urlopen(request).read()


def where(key, operation, value):
    return json.dumps({"predicates": [{"key": key, "operation": operation, "stringValue": value}]})


refused(401, "token", kfp.Client(host=host, existing_token="guess").list_runs)
assert client.list_runs().runs is None

trials = client.create_experiment("Trials & <errors>", description="ünï")
assert client.create_experiment("Trials & <errors>").experiment_id == trials.experiment_id
uploaded = client.upload_pipeline_from_pipeline_func(flow.greet, "greeting")
refused(409, "already exists", client.upload_pipeline_from_pipeline_func, flow.greet, "greeting")
assert client.get_pipeline_id("greeting") == uploaded.pipeline_id
(first,) = client.list_pipeline_versions(uploaded.pipeline_id).pipeline_versions
by_id = {"experiment_id": trials.experiment_id, "pipeline_id": uploaded.pipeline_id}

# A task's values, files and log.
run = finish(client.run_pipeline(job_name="one", params={"words": "hello"}, **by_id))
assert run.state == "SUCCEEDED" and run.finished_at and run.runtime_config.parameters["words"]
assert run.pipeline_version_reference.pipeline_version_id == first.pipeline_version_id
tasks = {task.display_name: task for task in run.run_details.task_details}
assert tasks["say"].outputs["text"].artifact_ids == ["hello"], tasks
packed = json.loads(fetch(json.loads(tasks["nap"].outputs["note"].artifact_ids[0])["read"]))
with tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed["data"]))) as archive:
    assert archive.extractfile("data/deep/file").read() == b"0"
until(lambda: fetch(f"/apis/v2beta1/runs/{run.run_id}/nodes/say/log") == b"hello\n")

refused(400, "no parameter", client.run_pipeline, job_name="bad", params={"word": 1}, **by_id)
refused(400, "pipeline_root", client.run_pipeline, job_name="bad", pipeline_root="gs://a", **by_id)

# A run that is terminated fails, so that the client's wait ends, and can be retried.
slow = client.create_run_from_pipeline_func(flow.slow, run_name="two")
until(lambda: client.get_run(slow.run_id).state == "RUNNING")
client.terminate_run(slow.run_id)
assert "terminated" in finish(slow).error.message
client.runs.run_service_retry_run(slow.run_id)
assert finish(slow).state == "SUCCEEDED"

page = client.list_runs(page_size=1, sort_by="created_at desc")
rest = client.list_runs(page_token=page.next_page_token)
assert [each.display_name for each in page.runs + rest.runs] == ["two", "one"]
assert page.total_size == 2 and not rest.next_page_token
assert client.list_runs(filter=where("display_name", 9, "w")).total_size == 1
assert client.list_runs(experiment_id=trials.experiment_id).runs[0].run_id == run.run_id

# A recurring run that names no version follows the newest.
recurring = client.create_recurring_run(
    job_name="often", interval_second=1, params={"words": "n[[Index]]"}, enabled=False,
    no_catchup=True, **by_id
)  # fmt: skip
second = client.upload_pipeline_version_from_pipeline_func(flow.greet, "v2", uploaded.pipeline_id)
client.enable_recurring_run(recurring.recurring_run_id)
its_own = where("recurring_run_id", "EQUALS", recurring.recurring_run_id)
made = until(lambda: client.list_runs(filter=its_own).runs)[0]
assert made.runtime_config.parameters == {"words": "n1"}, made
assert made.pipeline_version_reference.pipeline_version_id == second.pipeline_version_id

client.archive_experiment(trials.experiment_id)
assert client.list_recurring_runs().recurring_runs[0].status == "DISABLED"
assert client.get_run(run.run_id).storage_state == "ARCHIVED"
client.delete_recurring_run(recurring.recurring_run_id)
client.delete_run(run.run_id)
refused(404, "no run", client.get_run, run.run_id)
refused(400, "2 versions", client.delete_pipeline, uploaded.pipeline_id)
for version in first, second:
    client.delete_pipeline_version(uploaded.pipeline_id, version.pipeline_version_id)
client.delete_pipeline(uploaded.pipeline_id)
client.delete_experiment(trials.experiment_id)
assert [each.display_name for each in client.list_experiments().experiments] == ["Default"]
print("all held")
