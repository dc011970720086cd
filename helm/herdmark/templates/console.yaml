apiVersion: v1
kind: Service
metadata: {{- include "herdmark.metadata" (list . "api") | nindent 2 }}
spec:
  selector: {{- include "herdmark.labels" (list . "api") | nindent 4 }}
  ports: [{name: http, port: 80, targetPort: console}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "herdmark.metadata" (list . "api") | nindent 2 }}
  annotations: {{ toJson .Values.console.annotations }}
spec:
  {{- with .Values.console.ingressClass }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls: [{hosts: [{{ quote .Values.console.host }}], secretName: {{ quote .Values.console.tlsSecret }}}]
  rules:
    - host: {{ quote .Values.console.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ .Release.Name }}-api, port: {name: http}}}
