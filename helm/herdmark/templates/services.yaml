{{- $ports := dict "ingest" 24608 "jobs" 24609 "api" 24610 }}
{{- range $part, $port := $ports }}
{{- $values := get $.Values $part }}
{{- $own := list $ $part }}
{{- $needs := concat (list "kafka" "s3" "postgres" "redis" "serve") (eq $part "api" | ternary (list "proxied") list) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "herdmark.metadata" $own | nindent 2 }}
spec:
  {{- if le (int $values.maxReplicas) (int $values.replicas) }}
  replicas: {{ $values.replicas }}
  {{- end }}
  selector: {matchLabels: {{ include "herdmark.labels" $own | fromYaml | toJson }}}
  template:
    metadata:
      labels: {{- include "herdmark.labels" $own | nindent 8 }}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "{{ $port }}"}
    spec:
      {{- include "herdmark.pod" $ | nindent 6 }}
      {{- if ne $part "ingest" }}
      {{- include "herdmark.weights" (list $ $values.resources) | nindent 6 }}
      {{- end }}
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {{ include "herdmark.labels" $own | fromYaml | toJson }}}
      containers:
        - command: [herdmark, run, {{ $part }}]
          {{- include "herdmark.container" (list $ $part $values.resources $needs) | nindent 10 }}
          ports:
            - {name: metrics, containerPort: {{ $port }}}
            {{- if eq $part "api" }}
            - {name: console, containerPort: 24611}
            {{- end }}
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 5}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "herdmark.metadata" $own | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {{ include "herdmark.labels" $own | fromYaml | toJson }}}
{{- end }}
{{- with .Values.ingest }}
{{- if gt (int .maxReplicas) (int .replicas) }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "herdmark.metadata" (list $ "ingest") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $.Release.Name }}-ingest}
  minReplicas: {{ .replicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: External
      external:
        metric: {name: herdmark_lag_messages}
        target: {type: AverageValue, averageValue: "{{ .lagPerReplica }}"}
  behavior:  # Each change is a rebalance, in which cameras wait for some seconds.
    scaleUp: {stabilizationWindowSeconds: 120}
    scaleDown: {stabilizationWindowSeconds: 900}
{{- end }}
{{- end }}
