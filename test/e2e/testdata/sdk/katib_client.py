"""Uses Katib's SDK as its users do. Arguments: NAMESPACE IMAGE ADDRESS COLLECTOR."""

import contextlib
import io
import sys

from kubeflow import katib

namespace, image, address, collector = sys.argv[1:5]


def objective(parameters):
    print(f"result={4 * int(parameters['a']) - float(parameters['b'])}")


def pushing(parameters):
    from kubeflow import katib

    katib.report_metrics({"result": 4 * int(parameters["a"]) - float(parameters["b"])})


def wait():
    with contextlib.redirect_stdout(io.StringIO()):
        client.wait_for_experiment_condition("sum", polling_interval=1, timeout=240)


class Client(katib.KatibClient):
    """Containers get their Python from the node, for which tune has no argument."""

    def create_experiment(self, experiment, namespace=None):
        if image:
            pod = experiment.spec.trial_template.trial_spec.spec.template.spec
            pod.volumes = [{"name": "python", "hostPath": {"path": sys.prefix}}]
            pod.containers[0].volume_mounts = [{"name": "python", "mountPath": sys.prefix}]
        super().create_experiment(experiment, namespace)


client = Client(namespace=namespace)
client.tune(
    name="sum",
    objective=pushing if collector == "Push" else objective,
    parameters={"a": katib.search.int(min=1, max=2), "b": katib.search.categorical([0.5])},
    objective_metric_name="result",
    algorithm_name="tpe",
    max_trial_count=2,
    base_image=image or "unused:1",
    env_per_trial={"PATH": f"{sys.prefix}/bin:/usr/bin:/bin"},
    metrics_collector_config={"kind": collector},
)
wait()
best = client.get_optimal_hyperparameters("sum")
print("best:", *(f"{a.name}={a.value}" for a in best.parameter_assignments))
print("value:", best.observation.metrics[0].max)
print(
    "succeeded:", len(client.get_success_trial_details("sum")), "of", len(client.list_trials("sum"))
)
print("suggested:", client.get_suggestion("sum").status.suggestion_count)
logs = client.get_trial_metrics(best.best_trial_name, db_manager_address=address)
print("logged:", *(f"{log.metric.name}={log.metric.value}" for log in logs))
client.edit_experiment_budget("sum", parallel_trial_count=1)
print("parallel:", *(e.spec.parallel_trial_count for e in client.list_experiments()))
client.delete_experiment("sum")
print("left:", client.list_experiments())
