# first feeds left and right, which both feed last.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: chaos-}
spec:
  entrypoint: diamond
  volumes: [{name: shared, hostPath: {path: "${CHAOS_DIR}"}}]
  templates:
    - name: diamond
      dag:
        tasks:
          - name: first
            template: source
            arguments: {parameters: [{name: step, value: first}]}
          - name: left
            template: join
            dependencies: [first]
            arguments:
              parameters: [{name: step, value: left}]
              artifacts: &first
                - {name: a, from: "{{tasks.first.outputs.artifacts.result}}"}
                - {name: b, from: "{{tasks.first.outputs.artifacts.result}}"}
          - name: right
            template: join
            dependencies: [first]
            arguments: {parameters: [{name: step, value: right}], artifacts: *first}
          - name: last
            template: join
            dependencies: [left, right]
            arguments:
              parameters: [{name: step, value: last}]
              artifacts:
                - {name: a, from: "{{tasks.left.outputs.artifacts.result}}"}
                - {name: b, from: "{{tasks.right.outputs.artifacts.result}}"}
    - &source
      name: source
      retryStrategy: {limit: 1000}
      inputs: {parameters: [{name: step}]}
      outputs: {artifacts: [{name: result, path: /tmp/outputs/result/data}]}
      container: &container
        image: ${IMAGE}
        command: [sh, "${CHAOS_DIR}/work.sh", /tmp/outputs/result/data]
        volumeMounts: [{name: shared, mountPath: "${CHAOS_DIR}"}]
        env:
          - {name: CHAOS_DIR, value: "${CHAOS_DIR}"}
          - {name: CHAOS_RUN, value: "${CHAOS_RUN}"}
          - {name: CHAOS_LENGTH, value: "${CHAOS_LENGTH}"}
          - {name: CHAOS_STEP, value: "{{inputs.parameters.step}}"}
    - <<: *source
      name: join
      inputs:
        parameters: [{name: step}]
        artifacts: [{name: a, path: /tmp/inputs/a/data}, {name: b, path: /tmp/inputs/b/data}]
      container:
        <<: *container
        args: [/tmp/inputs/a/data, /tmp/inputs/b/data]
