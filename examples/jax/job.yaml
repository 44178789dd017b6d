# Two JAX processes that train one model.
apiVersion: kubeflow.org/v1
kind: JAXJob
metadata:
  name: spirals-jax
spec:
  jaxReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: jax
              image: localhost/spirals-jax:dev # built from the Dockerfile here
              command: [python3, train.py]
              resources:
                requests: {cpu: 250m, memory: 512Mi}
