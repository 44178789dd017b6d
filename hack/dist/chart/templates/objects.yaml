{{- /* objects.jsonl holds what "trainyard install --dry-run" prints. This applies the values to it as that applies its flags. */}}
{{- range $line := .Files.Lines "objects.jsonl" }}
  {{- $object := fromJson $line }}
  {{- $name := $object.metadata.name }}
  {{- $input := dict "object" $object "values" $.Values }}
  {{- $wanted := true }}
  {{- if eq $object.kind "Deployment" }}
    {{- include "trainyard.operator" $input }}
  {{- else if eq $name "trainyard-install" }}
    {{- include "trainyard.options" $input }}
  {{- else if eq $name "trainyard-settings" }}
    {{- include "trainyard.settings" $input }}
  {{- else if eq $object.kind "PersistentVolumeClaim" }}
    {{- $wanted = not (or $.Values.s3.url $.Values.storage.claim) }}
    {{- include "trainyard.fill" (list $object.spec (dict "storageClassName" $.Values.storage.class)) }}
    {{- include "trainyard.fill" (list $object.spec.resources.requests (dict "storage" $.Values.storage.size)) }}
  {{- else if eq $object.kind "ServiceAccount" }}
    {{- include "trainyard.fill" (list $object.metadata (dict "annotations" $.Values.serviceAccountAnnotations)) }}
  {{- else if and (eq $object.kind "ClusterRoleBinding") (eq $name "trainyard-pod") }}
    {{- include "trainyard.fill" (list $object (dict "subjects" $.Values.podSubjects)) }}
  {{- else if eq $object.kind "Namespace" }}
    {{- /* It may be somebody else's, and is never deleted. */}}
    {{- $wanted = not (lookup "v1" "Namespace" "" $name) }}
  {{- end }}
  {{- if $wanted }}
---
# {{ $object.kind }} {{ $name }}
{{ toRawJson $object }}
  {{- end }}
{{- end }}

{{- /* Takes a list of two dictionaries, and sets in the first what is not empty in the second. */}}
{{- define "trainyard.fill" }}
  {{- range $key, $value := last . }}
    {{- if $value }}{{ $_ := set (first $) $key $value }}{{ end }}
  {{- end }}
{{- end }}

{{- define "trainyard.settings" }}
  {{- $v := .values }}
  {{- $data := .object.data }}
  {{- include "trainyard.fill" (list $data (dict "agentImage" $v.image "packageIndex" $v.packageIndex "observe" (ternary "true" "" (not (not $v.observe))))) }}
  {{- range $key, $image := $v.defaultImages }}
    {{- $_ := set $data (print "image." $key) $image }}
  {{- end }}
{{- end }}

{{- /* The record from which a later "trainyard install" would go on. */}}
{{- define "trainyard.options" }}
  {{- $v := .values }}
  {{- $options := dict }}
  {{- $s3 := dict }}
  {{- include "trainyard.fill" (list $s3 (omit $v.s3 "secret")) }}
  {{- include "trainyard.fill" (list $options (pick $v "image" "replicas" "retention" "notebookIdleTimeout" "packageIndex" "gangScheduler" "noQueue" "noPlaceholders" "observe")) }}
  {{- include "trainyard.fill" (list $options (dict "storageClass" $v.storage.class "storageClaim" $v.storage.claim "s3" $s3 "s3Secret" $v.s3.secret "images" $v.defaultImages)) }}
  {{- with $v.imagePullSecrets }}
    {{- $_ := set $options "imagePullSecret" (first .).name }}
  {{- end }}
  {{- with $v.storage.size }}
    {{- $unit := get (dict "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776) (trunc -2 .) }}
    {{- $_ := set $options "storageSize" (mul (regexFind "[0-9]+" . | atoi) $unit) }}
  {{- end }}
  {{- $_ := set .object.data "options.json" (toJson $options) }}
{{- end }}

{{- define "trainyard.operator" }}
  {{- $v := .values }}
  {{- $spec := .object.spec }}
  {{- $pod := $spec.template.spec }}
  {{- $operator := first $pod.containers }}
  {{- $_ := set $spec "replicas" $v.replicas }}
  {{- if or $v.s3.url (gt (int $v.replicas) 1) }}
    {{- $_ := set $spec "strategy" (dict "type" "RollingUpdate" "rollingUpdate" (dict "maxSurge" "25%" "maxUnavailable" "25%")) }}
  {{- end }}

  {{- $flags := dict }}
  {{- range $operator.args }}
    {{- $parts := splitn "=" 2 (trimPrefix "--" .) }}
    {{- $_ := set $flags $parts._0 $parts._1 }}
  {{- end }}
  {{- include "trainyard.fill" (list $flags (dict
    "agent-image" $v.image "gang-scheduler-name" $v.gangScheduler "observe" $v.observe "no-queue" $v.noQueue "no-placeholders" $v.noPlaceholders
    "notebook-idle-timeout" $v.notebookIdleTimeout "retention" $v.retention "store" $v.s3.url "s3-endpoint" $v.s3.endpoint "s3-region" $v.s3.region)) }}
  {{- $args := list }}
  {{- range $flag, $value := $flags }}
    {{- $args = append $args (printf "--%s=%v" $flag $value) }}
  {{- end }}
  {{- $env := list }}
  {{- if $v.s3.secret }}
    {{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
      {{- $env = append $env (dict "name" . "valueFrom" (dict "secretKeyRef" (dict "name" $v.s3.secret "key" .))) }}
    {{- end }}
  {{- end }}
  {{- include "trainyard.fill" (list $operator (dict "image" $v.image "args" $args "env" $env "resources" $v.resources)) }}
  {{- include "trainyard.fill" (list $pod (pick $v "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName")) }}
  {{- include "trainyard.fill" (list $spec.template.metadata (dict "annotations" $v.podAnnotations)) }}

  {{- if $v.s3.url }}
    {{- $_ := unset $operator "volumeMounts" }}
    {{- $_ := unset $pod "volumes" }}
    {{- $_ := set $pod "securityContext" (omit $pod.securityContext "fsGroup" "fsGroupChangePolicy") }}
  {{- else }}
    {{- include "trainyard.fill" (list (first $pod.volumes).persistentVolumeClaim (dict "claimName" $v.storage.claim)) }}
  {{- end }}
{{- end }}
