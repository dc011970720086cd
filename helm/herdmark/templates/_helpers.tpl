{{/* Templates that take a list are given the root first, and then a part's name. */}}

{{- define "herdmark.labels" -}}
app.kubernetes.io/instance: {{ (first .).Release.Name }}
herdmark/part: {{ index . 1 }}
{{- end }}

{{- define "herdmark.metadata" -}}
name: {{ (first .).Release.Name }}-{{ index . 1 }}
labels: {{- include "herdmark.labels" . | nindent 2 }}
{{- end }}

{{- define "herdmark.secret" -}}
{{ .Values.existingSecret | default (printf "%s-secrets" .Release.Name) }}
{{- end }}

{{- define "herdmark.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "herdmark.podSecurity" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: {{ . }}
  runAsGroup: {{ . }}
  fsGroup: {{ . }}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "herdmark.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  readOnlyRootFilesystem: {{ . }}
{{- end }}

{{/* Without enableServiceLinks: false, a release named herdmark would set HERDMARK_… variables of its own. */}}
{{- define "herdmark.pod" -}}
{{ include "herdmark.podSecurity" 1000 }}
enableServiceLinks: false
imagePullSecrets: [{{ range .Values.image.pullSecrets }}{name: {{ quote . }}}, {{ end }}]
volumes:
  - {name: home, emptyDir: {}}
  - {name: tmp, emptyDir: {}}
  - {name: files, configMap: {name: {{ .Release.Name }}-files}}
{{- with include "herdmark.kafkaCa" . | fromYaml }}
  - {name: kafka-ca, secret: {secretName: {{ .name }}, items: [{key: {{ .key }}, path: ca.crt}]}}
{{- end }}
{{- end }}

{{- define "herdmark.kafkaCa" -}}
{{- if .Values.kafka.bundled }}
name: {{ .Release.Name }}-cluster-ca-cert
key: ca.crt
{{- else if .Values.kafka.ca.name }}
{{ toYaml .Values.kafka.ca }}
{{- end }}
{{- end }}

{{/* The root, a name, the resources, and a list of the kinds of environment that it needs. */}}
{{- define "herdmark.container" -}}
{{- $root := first . -}}
name: {{ index . 1 }}
image: {{ include "herdmark.image" $root | quote }}
resources: {{- index . 2 | toYaml | nindent 2 }}
{{ include "herdmark.containerSecurity" true }}
env:
{{- range concat (list "common") (index . 3) }}
{{- include (print "herdmark.env." .) $root | nindent 2 }}
{{- end }}
volumeMounts:
  - {name: home, mountPath: /home/herdmark}
  - {name: tmp, mountPath: /tmp}
  - {name: files, mountPath: /etc/herdmark}
  - {name: files, mountPath: /home/herdmark/ray_bootstrap_config.yaml, subPath: ray_bootstrap_config.yaml}
{{- if and (has "kafka" (index . 3)) (include "herdmark.kafkaCa" $root | trim) }}
  - {name: kafka-ca, mountPath: /etc/kafka-ca}
{{- end }}
{{- end }}

{{/* For pods that run models. It takes the root and the resources. */}}
{{- define "herdmark.weights" -}}
{{- if (first .).Values.weights.fromObjectStore -}}
initContainers:
  - command: [herdmark, hub, pull]
    {{- include "herdmark.container" (list (first .) "weights" (index . 1) (list "s3")) | nindent 4 }}
{{- end }}
{{- end }}

{{- define "herdmark.claim" -}}
volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: {{ index . 1 }}}}
      {{- with (first .).Values.storageClass }}
      storageClassName: {{ . }}
      {{- end }}
{{- end }}
