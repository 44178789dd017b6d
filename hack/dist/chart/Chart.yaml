apiVersion: v2
name: trainyard
description: Distributed training, pipelines, tuning and notebooks, from one operator
version: "@VERSION@"
appVersion: "@APP_VERSION@"
kubeVersion: ">=1.30.0-0"
