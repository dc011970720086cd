{{/* Each pod is given only the secrets that it needs. */}}

{{- define "herdmark.env.common" -}}
- {name: HERDMARK_LISTEN, value: 0.0.0.0}
- {name: HERDMARK_MONTHLY_CHECK_S, value: "0"}
{{- if .Values.weights.fromObjectStore }}
- {name: HF_HUB_OFFLINE, value: "1"}
{{- end }}
{{- range $name, $value := .Values.settings }}
- {name: HERDMARK_{{ $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}}
{{- end }}
{{- end }}

{{- define "herdmark.env.kafka" -}}
{{- $kafka := .Values.kafka -}}
- {name: HERDMARK_KAFKA_FARM_SERVERS, value: "{{ $kafka.farmHost }}:{{ $kafka.farmPort }}"}
{{- if $kafka.bundled }}
- {name: HERDMARK_KAFKA_SERVERS, value: "{{ .Release.Name }}-kafka-bootstrap:9093"}
- {name: HERDMARK_KAFKA_USER, value: {{ .Release.Name }}-platform}
- {name: HERDMARK_KAFKA_PASSWORD, valueFrom: {secretKeyRef: {name: {{ .Release.Name }}-platform, key: password}}}
{{- else }}
- {name: HERDMARK_KAFKA_SERVERS, value: {{ quote $kafka.servers }}}
- {name: HERDMARK_KAFKA_USER, value: {{ quote $kafka.user }}}
- {name: HERDMARK_KAFKA_PASSWORD, valueFrom: {secretKeyRef: {{ toJson $kafka.password }}}}
{{- end }}
{{- if include "herdmark.kafkaCa" . | trim }}
- {name: HERDMARK_KAFKA_CA, value: /etc/kafka-ca/ca.crt}
{{- end }}
{{- end }}

{{- define "herdmark.env.s3" -}}
{{- $s3 := .Values.s3 }}
{{- $own := include "herdmark.secret" . -}}
- {name: HERDMARK_S3_BUCKET, value: {{ quote $s3.bucket }}}
- {name: HERDMARK_S3_URL, value: {{ $s3.bundled | ternary (printf "http://%s-s3:9000" .Release.Name) $s3.url | quote }}}
- name: HERDMARK_S3_ACCESS_KEY
  valueFrom: {secretKeyRef: {{ $s3.bundled | ternary (dict "name" $own "key" "s3-access-key") $s3.accessKey | toJson }}}
- name: HERDMARK_S3_SECRET_KEY
  valueFrom: {secretKeyRef: {{ $s3.bundled | ternary (dict "name" $own "key" "s3-secret-key") $s3.secretKey | toJson }}}
{{- end }}

{{- define "herdmark.env.postgres" -}}
{{- if .Values.postgres.bundled -}}
- {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: {{ include "herdmark.secret" . }}, key: postgres-password}}}
- {name: HERDMARK_DATABASE_URL, value: "postgresql://herdmark:$(POSTGRES_PASSWORD)@{{ .Release.Name }}-postgres:5432/herdmark"}
{{- else -}}
- {name: HERDMARK_DATABASE_URL, valueFrom: {secretKeyRef: {{ toJson .Values.postgres.url }}}}
{{- end }}
{{- end }}

{{- define "herdmark.env.redis" -}}
{{- if .Values.redis.bundled -}}
- {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: {{ include "herdmark.secret" . }}, key: redis-password}}}
- {name: HERDMARK_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@{{ .Release.Name }}-redis:6379"}
{{- else -}}
- {name: HERDMARK_REDIS_URL, valueFrom: {secretKeyRef: {{ toJson .Values.redis.url }}}}
{{- end }}
{{- end }}

{{- define "herdmark.env.serve" -}}
- {name: HERDMARK_SERVE_URL, value: "http://{{ .Release.Name }}-models-serve-svc:8000"}
- {name: HERDMARK_SERVE_TOKEN, valueFrom: {secretKeyRef: {name: {{ include "herdmark.secret" . }}, key: serve-token}}}
{{- end }}

{{- define "herdmark.env.proxied" -}}
{{/* Only the ingress can reach it, so its word is taken that a request came by HTTPS. */}}
- {name: FORWARDED_ALLOW_IPS, value: "*"}
{{- end }}

{{- define "herdmark.env.ray" -}}
- {name: RAY_USAGE_STATS_ENABLED, value: "0"}
- {name: RAY_SERVE_METRICS_EXPORT_INTERVAL_MS, value: "5000"}
- {name: RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD, value: "0"}
- {name: RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP, value: "0"}
- {name: RAY_worker_niceness, value: "0"}
{{- end }}
