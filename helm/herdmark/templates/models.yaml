{{- $serve := .Values.serve }}
{{- $gpu := gt (int $serve.gpu.max) 0 }}
{{- $needs := list "ray" "s3" "serve" }}
{{- $labels := include "herdmark.labels" (list . "models") | fromYaml | toJson }}
{{- $sizing := dict "gpu" $gpu "max_replicas" $serve.maxTeachers "max_students" $serve.maxStudents | toJson }}
apiVersion: ray.io/v1
kind: RayService
metadata: {{- include "herdmark.metadata" (list . "models") | nindent 2 }}
spec:
  serveConfigV2: |
    applications:
      - {name: perceive, route_prefix: /perceive, import_path: "herdmark_services.serve.app:build", args: {{ $sizing }}}
      - {name: student, route_prefix: /student, import_path: "herdmark_services.serve.app:build_students", args: {{ $sizing }}}
  rayClusterConfig:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {{- include "herdmark.containerSecurity" false | nindent 6 }}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0"}
      template:
        metadata: {labels: {{ $labels }}}
        spec:
          {{- include "herdmark.pod" . | nindent 10 }}
          {{- include "herdmark.weights" (list . $serve.head.resources) | nindent 10 }}
          containers:
            - ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
              {{- include "herdmark.container" (list . "ray" $serve.head.resources $needs) | nindent 14 }}
    workerGroupSpecs:
      {{- range $name := $gpu | ternary (list "cpu" "gpu") (list "cpu") }}
      {{- $group := get $serve $name }}
      - groupName: {{ $name }}
        minReplicas: {{ $group.min }}
        maxReplicas: {{ $group.max }}
        rayStartParams: {}
        template:
          metadata: {labels: {{ $labels }}}
          spec:
            {{- include "herdmark.pod" $ | nindent 12 }}
            {{- include "herdmark.weights" (list $ $group.resources) | nindent 12 }}
            automountServiceAccountToken: false
            nodeSelector: {{ $group.nodeSelector | default dict | toJson }}
            tolerations: {{ $group.tolerations | default list | toJson }}
            containers:
              - {{- include "herdmark.container" (list $ "ray" $group.resources $needs) | nindent 16 }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "herdmark.metadata" (list . "models") | nindent 2 }}
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {{ $labels }}}
