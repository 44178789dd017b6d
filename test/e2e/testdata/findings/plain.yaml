apiVersion: batch/v1
kind: Job
metadata:
  name: alone
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: train
          image: localhost/python:e2e
          command: [python3, torch_alone.py]
