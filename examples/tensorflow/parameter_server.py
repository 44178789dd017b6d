"""Train a Fashion-MNIST classifier with Keras and ParameterServerStrategy.

Every replica of the TFJob runs this script and reads its role from TF_CONFIG. Parameter
servers hold the weights, workers compute the steps, and the chief hands the steps out.
"""

import os
import sys

import tensorflow as tf

import classifier


def main() -> None:
    args = classifier.parse_args(__doc__)
    cluster = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    if "ps" not in cluster.cluster_spec().jobs:
        sys.exit("TF_CONFIG names no parameter server. Run parameter-server.yaml, or train.py.")
    # Lets the chief notice a lost worker, where it would otherwise wait for ever.
    os.environ["GRPC_FAIL_FAST"] = "use_caller"

    if cluster.task_type != "chief":
        server = tf.distribute.Server(
            cluster.cluster_spec(), job_name=cluster.task_type, task_index=cluster.task_id
        )
        print(f"serving as {cluster.task_type} {cluster.task_id}", flush=True)
        server.join()  # until the job ends and the pod is stopped
        return

    with tf.distribute.ParameterServerStrategy(cluster).scope():
        # Workers do not wait for each other, and their stale gradients call for smaller steps.
        model = classifier.build(learning_rate=1e-3)
    samples = classifier.fit(model, args)
    classifier.report(model, 0, samples, args.data)


if __name__ == "__main__":
    main()
