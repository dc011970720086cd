{{/* Who may reach each part, and on which port. Strimzi makes Kafka's own policies. */}}
{{- $users := list "ingest" "jobs" "api" "monthly" "migrate" }}
{{- $outside := .Values.namespaces }}
{{- $doors := dict
  "ingest" (list (dict "namespace" $outside.monitoring "port" 24608))
  "jobs" (list (dict "namespace" $outside.monitoring "port" 24609))
  "api" (list (dict "namespace" $outside.monitoring "port" 24610) (dict "namespace" $outside.ingress "port" 24611))
  "models" (list
    (dict "parts" (list "models"))
    (dict "parts" (list "ingest" "api") "port" 8000)
    (dict "namespace" $outside.kuberay "port" 8000)
    (dict "namespace" $outside.kuberay "port" 8265))
  "monthly" (list (dict "parts" (list "monthly")) (dict "namespace" $outside.kuberay "port" 8265))
  "migrate" list
  "postgres" (list (dict "parts" $users "port" 5432))
  "redis" (list (dict "parts" $users "port" 6379))
  "s3" (list (dict "parts" (append $users "models") "port" 9000))
}}
{{- range $part, $allowed := $doors }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "herdmark.metadata" (list $ $part) | nindent 2 }}
spec:
  podSelector: {matchLabels: {{ include "herdmark.labels" (list $ $part) | fromYaml | toJson }}}
  policyTypes: [Ingress]
  ingress: {{ if not $allowed }}[]{{ end }}
    {{- range $allowed }}
    - from:
        {{- if .namespace }}
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote .namespace }}}}
        {{- else }}
        - podSelector:
            matchLabels: {app.kubernetes.io/instance: {{ $.Release.Name }}}
            matchExpressions: [{key: herdmark/part, operator: In, values: {{ toJson .parts }}}]
        {{- end }}
      {{- with .port }}
      ports: [{port: {{ . }}}]
      {{- end }}
    {{- end }}
{{- end }}
