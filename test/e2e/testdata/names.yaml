# The chief looks up the parameter server, which never becomes ready. The
# workers only add to the job's size: no node will take them.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: names
spec:
  tfReplicaSpecs:
    Chief:
      template:
        spec:
          terminationGracePeriodSeconds: 1
          containers:
            - name: tensorflow
              image: localhost/python:e2e
              command: [sh, -c, python3 -u resolve.py names-ps-0 names-ps-0.names && sleep 600]
    PS:
      template:
        spec:
          terminationGracePeriodSeconds: 1
          containers:
            - name: tensorflow
              image: localhost/python:e2e
              command: [sleep, "600"]
              readinessProbe:
                tcpSocket: {port: 2222}
    Worker:
      template:
        spec:
          nodeSelector: {e2e: no-such-node}
          containers:
            - name: tensorflow
              image: localhost/python:e2e
              command: [sleep, "600"]
