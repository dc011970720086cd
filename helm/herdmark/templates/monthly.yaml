{{- $own := list . "monthly" }}
{{- $labels := include "herdmark.labels" $own | fromYaml | toJson }}
{{- $small := dict "requests" (dict "cpu" "100m" "memory" "512Mi") "limits" (dict "memory" "1Gi") }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "herdmark.metadata" (list . "files") | nindent 2 }}
data:
  # Without this file in its home, Ray asks the clouds' metadata addresses where it is.
  ray_bootstrap_config.yaml: "{}"
  monthly.yaml: |
    apiVersion: ray.io/v1
    kind: RayJob
    metadata:
      generateName: {{ .Release.Name }}-monthly-
      namespace: {{ .Release.Namespace }}
      labels: {{ $labels }}
    spec:
      entrypoint: herdmark jobs monthly
      submissionMode: HTTPMode
      shutdownAfterJobFinishes: true
      activeDeadlineSeconds: 82800  # The next day's run carries on.
      rayClusterSpec:
        rayVersion: 2.61.0
        authOptions: {mode: token}
        headGroupSpec:
          serviceType: ClusterIP
          rayStartParams: {}
          template:
            metadata: {labels: {{ $labels }}}
            spec:
              {{- include "herdmark.pod" . | nindent 14 }}
              {{- include "herdmark.weights" (list . $small) | nindent 14 }}
              automountServiceAccountToken: false
              containers:
                - {{- include "herdmark.container" (list . "ray" .Values.monthly.resources (list "ray" "s3" "postgres" "redis")) | nindent 18 }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "herdmark.metadata" $own | nindent 2 }}
spec:
  schedule: {{ quote .Values.monthly.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      template:
        metadata: {labels: {{ $labels }}}
        spec:
          {{- include "herdmark.pod" . | nindent 10 }}
          serviceAccountName: {{ .Release.Name }}-monthly
          restartPolicy: Never
          containers:
            - command: [herdmark, jobs, submit, /etc/herdmark/monthly.yaml]
              {{- include "herdmark.container" (list . "submit" $small list) | nindent 14 }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "herdmark.metadata" $own | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "herdmark.metadata" $own | nindent 2 }}
rules: [{apiGroups: [ray.io], resources: [rayjobs], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "herdmark.metadata" $own | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-monthly}
subjects: [{kind: ServiceAccount, name: {{ .Release.Name }}-monthly, namespace: {{ .Release.Namespace }}}]
