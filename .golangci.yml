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
