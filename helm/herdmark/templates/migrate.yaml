{{/* After an install, because a bundled database does not exist before it. */}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "herdmark.metadata" (list . "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 8
  template:
    metadata:
      labels: {{- include "herdmark.labels" (list . "migrate") | nindent 8 }}
    spec:
      {{- include "herdmark.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      restartPolicy: Never
      containers:
        - command: [herdmark, migrate]
          {{- include "herdmark.container" (list . "migrate" .Values.jobs.resources (list "postgres" "s3")) | nindent 10 }}
