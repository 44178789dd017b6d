# "make e2e" is not here: its cluster needs Debian 12 with cgroup v1, which GitHub's runners lack. See docs/testing.md.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

env:
  CGO_ENABLED: "0"
  # golangci-lint runs vet. Under go test it would first analyse all of Kubernetes a second time.
  GOFLAGS: -vet=off

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version: "1.26.x"}
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none}
      - run: make lint
      - run: go mod tidy -diff
      - name: Generated files are current
        run: make generate && git add --intent-to-add . && git diff --exit-code

  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version: "1.26.x"}
      - run: make test

  dist:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false, fetch-depth: 0}
      - uses: actions/setup-go@v5
        with: {go-version: "1.26.x"}
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none}
      - run: make dist PLATFORMS=linux/amd64
      - name: The chart agrees with trainyard install
        run: PATH="$(hack/install release)/release/bin:$PATH" go test -tags e2e ./hack/dist
      - name: The archive runs a job
        run: |
          mkdir "$RUNNER_TEMP/unpacked"
          tar -C "$RUNNER_TEMP/unpacked" --strip-components 1 -xzf dist/release/trainyard_*_linux_amd64.tar.gz
          cd "$RUNNER_TEMP/unpacked"
          bin/trainyard run --workers 2 --no-code -- echo hello
          bin/trainyard down
