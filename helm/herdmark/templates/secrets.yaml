{{- if not .Values.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "herdmark.secret" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "herdmark.metadata" (list . "secrets") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}  # The volumes that it opens outlive the release too.
data:
  {{- range list "serve-token" "postgres-password" "redis-password" "s3-access-key" "s3-secret-key" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
