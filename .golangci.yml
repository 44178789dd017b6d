version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - godox
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        # Whatever links Kubernetes' servers takes minutes to build.
        embedded-servers:
          files: ["$all", "!**/internal/local/controlplane/**"]
          list-mode: lax
          # The rules for valid objects are no server.
          allow: [k8s.io/kubernetes/pkg/api, k8s.io/kubernetes/pkg/capabilities, k8s.io/kubernetes/third_party]
          deny:
            - pkg: k8s.io/kubernetes
              desc: only internal/local/controlplane embeds Kubernetes
            - pkg: go.etcd.io/etcd
              desc: only internal/local/controlplane embeds etcd
        direction:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/cli/**"
            - "!**/internal/controller/**"
            - "!**/internal/local/**"
            - "!**/internal/operator/**"
            - "!**/internal/server/**"
            - "!**/internal/web/**"
          list-mode: lax
          # These describe this machine, and run no pod or server.
          allow:
            - github.com/trainyard-ml/trainyard/internal/local/home
            - github.com/trainyard-ml/trainyard/internal/local/launch
            - github.com/trainyard-ml/trainyard/internal/local/support
          deny:
            - pkg: github.com/trainyard-ml/trainyard/internal/cli
              desc: logic imports nothing that drives it; move the shared name down
            - pkg: github.com/trainyard-ml/trainyard/internal/controller
              desc: logic imports nothing that drives it; move the shared name down
            - pkg: github.com/trainyard-ml/trainyard/internal/local
              desc: logic imports nothing that drives it; move the shared name down
            - pkg: github.com/trainyard-ml/trainyard/internal/operator
              desc: logic imports nothing that drives it; move the shared name down
            - pkg: github.com/trainyard-ml/trainyard/internal/server
              desc: logic imports nothing that drives it; move the shared name down
            - pkg: github.com/trainyard-ml/trainyard/internal/web
              desc: logic imports nothing that drives it; move the shared name down
        agent:
          files: ["**/internal/**", "!$test", "!**/internal/agent/**", "!**/internal/local/sidedoor/**"]
          list-mode: lax
          allow: [github.com/trainyard-ml/trainyard/internal/agent/cmdline]
          deny:
            - pkg: github.com/trainyard-ml/trainyard/internal/agent
              desc: only what starts as the agent imports it; shared names belong in internal/agent/cmdline
        agent-command-line:
          files: ["**/internal/agent/cmdline/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
        below-workload:
          files:
            - "**/internal/local/node/**"
            - "**/internal/logkeeper/**"
            - "**/internal/server/**"
            - "!$test"
          list-mode: lax
          deny:
            - pkg: github.com/trainyard-ml/trainyard/internal/workload
              desc: it is what commands do to an API server; shared names belong in internal/naming
        no-client:
          files:
            - "**/internal/metrics/**"
            - "**/internal/naming/**"
            - "**/internal/outputs/**"
            - "!$test"
          list-mode: lax
          deny:
            - pkg: github.com/trainyard-ml/trainyard/internal/workload
              desc: this logic asks no API server; its caller does
            - pkg: k8s.io/client-go
              desc: this logic asks no API server; its caller does
            - pkg: sigs.k8s.io/controller-runtime
              desc: this logic asks no API server; its caller does
        watcher:
          files: ["$all", "!$test", "!**/internal/agent/**", "!**/internal/local/node/**"]
          list-mode: lax
          deny:
            - pkg: github.com/trainyard-ml/trainyard/internal/observe/watch
              desc: only what runs a replica watches it; shared names belong in internal/observe
        black-box:
          files: ["**/test/e2e/**"]
          deny:
            - pkg: github.com/trainyard-ml/trainyard/internal
              desc: end-to-end tests see only what a user sees
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [comments, std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
