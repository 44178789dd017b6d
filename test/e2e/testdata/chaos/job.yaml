apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: chaos}
spec:
  pytorchReplicaSpecs:
    Master: &replica
      replicas: 1
      restartPolicy: OnFailure
      template:
        spec:
          volumes: [{name: shared, hostPath: {path: "${CHAOS_DIR}"}}]
          containers:
            - name: pytorch
              image: ${IMAGE}
              command: [sh, "${CHAOS_DIR}/work.sh"]
              volumeMounts: [{name: shared, mountPath: "${CHAOS_DIR}"}]
              env:
                - {name: CHAOS_DIR, value: "${CHAOS_DIR}"}
                - {name: CHAOS_RUN, value: "${CHAOS_RUN}"}
                - {name: CHAOS_LENGTH, value: "${CHAOS_LENGTH}"}
    Worker: *replica
