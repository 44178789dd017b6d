name: train
description: Trains a classifier with Lightning.
inputs:
  - {name: data}
  - {name: epochs, type: Integer}
  - {name: rate, type: Float, default: "0.002"}
outputs:
  - {name: checkpoints}
  - {name: mlpipeline_metrics, type: Metrics}
implementation:
  container:
    image: localhost/fashion-mnist-pipeline:dev
    command: [python3, train.py]
    args:
      - --data
      - {inputPath: data}
      - --epochs
      - {inputValue: epochs}
      - --rate
      - {inputValue: rate}
      - --checkpoints
      - {outputPath: checkpoints}
      - --metrics
      - {outputPath: mlpipeline_metrics}
