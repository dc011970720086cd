{{/* For a trial: one pod each. */}}
{{- $secret := include "herdmark.secret" . }}
{{- range $part, $port := dict "postgres" 5432 "redis" 6379 "s3" 9000 }}
{{- $values := get $.Values $part }}
{{- $own := list $ $part }}
{{- if $values.bundled }}
---
apiVersion: v1
kind: Service
metadata: {{- include "herdmark.metadata" $own | nindent 2 }}
spec:
  selector: {{- include "herdmark.labels" $own | nindent 4 }}
  ports: [{port: {{ $port }}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "herdmark.metadata" $own | nindent 2 }}
spec:
  serviceName: {{ $.Release.Name }}-{{ $part }}
  selector: {matchLabels: {{ include "herdmark.labels" $own | fromYaml | toJson }}}
  {{- with $values.storage }}
  {{- include "herdmark.claim" (list $ .) | nindent 2 }}
  {{- end }}
  template:
    metadata:
      labels: {{- include "herdmark.labels" $own | nindent 8 }}
    spec:
      {{- include "herdmark.podSecurity" 999 | nindent 6 }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: {{ $part }}
          image: {{ quote $values.image }}
          resources: {{ toJson $values.resources }}
          {{- include "herdmark.containerSecurity" false | nindent 10 }}
          readinessProbe: {tcpSocket: {port: {{ $port }}}}
          startupProbe: {tcpSocket: {port: {{ $port }}}, failureThreshold: 180}
          livenessProbe: {tcpSocket: {port: {{ $port }}}}
          {{- if $values.storage }}
          volumeMounts: [{name: data, mountPath: /data}]
          {{- end }}
          {{- if eq $part "postgres" }}
          args: [postgres, -c, max_connections=300]
          env:
            - {name: PGDATA, value: /data/postgres}
            - {name: POSTGRES_USER, value: herdmark}
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: {{ $secret }}, key: postgres-password}}}
          {{- else if eq $part "redis" }}
          command: [sh, -c, 'printf "requirepass %s\nsave \"\"\n" "$PASSWORD" > /tmp/redis.conf && exec redis-server /tmp/redis.conf']
          env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: {{ $secret }}, key: redis-password}}}]
          {{- else }}
          args: [server, /data/objects, --certs-dir, /data/certs]
          env:
            - {name: MINIO_UPDATE, value: "off"}
            - {name: MINIO_BROWSER, value: "off"}
            - {name: MINIO_ROOT_USER, valueFrom: {secretKeyRef: {name: {{ $secret }}, key: s3-access-key}}}
            - {name: MINIO_ROOT_PASSWORD, valueFrom: {secretKeyRef: {name: {{ $secret }}, key: s3-secret-key}}}
          {{- end }}
{{- end }}
{{- end }}
