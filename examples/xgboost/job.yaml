# Two XGBoost ranks that grow one model.
apiVersion: kubeflow.org/v1
kind: XGBoostJob
metadata:
  name: spirals-xgboost
spec:
  xgbReplicaSpecs:
    Master:
      replicas: 1
      template: &pod
        spec:
          containers:
            - name: xgboost
              image: localhost/spirals-xgboost:dev # built from the Dockerfile here
              command: [python3, train.py]
              resources:
                requests: {cpu: 250m, memory: 512Mi}
    Worker:
      replicas: 1
      template: *pod
