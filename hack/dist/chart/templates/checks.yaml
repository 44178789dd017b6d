{{- /* What the values' schema cannot say. */}}
{{- $v := .Values }}
{{- /* The schema asks for it too, but may be skipped. */}}
{{- $_ := required "image is empty; leave it unset for this release's own, or name a copy of that" $v.image }}
{{- $sized := or $v.storage.class $v.storage.size }}
{{- if ne .Release.Namespace "trainyard-system" }}
  {{- fail "the operator always runs in namespace trainyard-system; add: --namespace trainyard-system --create-namespace" }}
{{- else if and $v.s3.url (or $sized $v.storage.claim) }}
  {{- fail "the files go to a bucket or to a volume; set s3 or storage, not both" }}
{{- else if and (not $v.s3.url) (or $v.s3.endpoint $v.s3.region $v.s3.secret) }}
  {{- fail "s3.endpoint, s3.region and s3.secret need s3.url" }}
{{- else if and $v.storage.claim $sized }}
  {{- fail "storage.claim names a claim that exists; leave out storage.class and storage.size" }}
{{- else if and (gt (int $v.replicas) 1) (not (or $v.s3.url $v.storage.claim)) }}
  {{- fail "more than one replica needs a store that all can reach; set s3.url, or storage.claim with a ReadWriteMany claim" }}
{{- else if regexMatch "^[1-4]s$" $v.notebookIdleTimeout }}
  {{- fail "notebookIdleTimeout must be 5s or more, such as 30m or 12h" }}
{{- else if and $v.packageIndex (not (regexMatch "^https?://[^/@?]+(/[^?]*)?$" $v.packageIndex)) }}
  {{- fail "packageIndex must be a URL with no credentials or query, as every user of the cluster can read it" }}
{{- end }}

{{- with lookup "v1" "ConfigMap" .Release.Namespace "trainyard-install" }}
  {{- $earlier := index .data "options.json" | fromJson }}
  {{- $was := include "trainyard.store" $earlier }}
  {{- $now := include "trainyard.store" (dict "s3" $v.s3 "storageClaim" $v.storage.claim) }}
  {{- if and (ne $was $now) (not $v.switchStore) }}
    {{- fail (printf "the files are in %s, and are not copied to %s; to start on the new store without them, set switchStore=true" $was $now) }}
  {{- end }}
{{- end }}

{{- define "trainyard.store" }}
  {{- if dig "s3" "url" "" . }}
    {{- trimSuffix "/" .s3.url }} at {{ .s3.endpoint | default "AWS" | trimSuffix "/" }}
  {{- else }}the claim {{ .storageClaim | default "trainyard-store" }}
  {{- end }}
{{- end }}
