apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: xgboost}
spec:
  runtimeRef: {name: xgboost-distributed}
  trainer:
    numNodes: 2
    command: [python3, -c]
    args:
      - |
        import os
        import socket
        import numpy
        import xgboost
        from xgboost.tracker import RabitTracker

        host, port = os.environ["DMLC_TRACKER_URI"], int(os.environ["DMLC_TRACKER_PORT"])
        task, size = int(os.environ["DMLC_TASK_ID"]), int(os.environ["DMLC_NUM_WORKER"])
        if task == 0:
            tracker = RabitTracker(size, socket.gethostbyname(host), port, sortby="task")
            tracker.start()
        with xgboost.collective.CommunicatorContext(dmlc_tracker_uri=host, dmlc_tracker_port=port, dmlc_task_id=str(task), dmlc_retry=10):
            # Each node sees one input only, so it can predict the other's only from a shared model.
            own = xgboost.DMatrix(numpy.full((50, 1), task), label=numpy.full(50, 3 + 4 * task))
            model = xgboost.train({"nthread": 1}, own, 30)
            print("predictions=%.1f,%.1f" % tuple(model.inplace_predict(numpy.array([[0], [1]]))))
        if task == 0:
            tracker.wait_for()
