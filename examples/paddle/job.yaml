# Two Paddle ranks that train one model. Paddle's launcher reads the job's variables.
apiVersion: kubeflow.org/v1
kind: PaddleJob
metadata:
  name: spirals-paddle
spec:
  paddleReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: paddle
              image: localhost/spirals-paddle:dev # built from the Dockerfile here
              command: [python3, -m, paddle.distributed.launch, train.py]
              resources:
                requests: {cpu: 250m, memory: 512Mi}
