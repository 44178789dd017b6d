name: prepare
description: Standardises Fashion-MNIST.
inputs:
  - {name: count, type: Integer}
outputs:
  - {name: data}
implementation:
  container:
    image: localhost/fashion-mnist-pipeline:dev
    command: [python3, prepare.py]
    args: [--count, {inputValue: count}, --output, {outputPath: data}]
