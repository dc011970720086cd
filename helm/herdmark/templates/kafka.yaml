{{- with .Values.kafka }}
{{- if .bundled }}
{{- $copies := min 3 (int .brokers) }}
{{- $pod := include "herdmark.podSecurity" 1001 | fromYaml | toJson }}
{{- $container := include "herdmark.containerSecurity" false | fromYaml }}
apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata:
  name: {{ $.Release.Name }}-brokers
  labels: {strimzi.io/cluster: {{ $.Release.Name }}}
spec:
  replicas: {{ .brokers }}
  roles: [controller, broker]
  resources: {{ toJson .resources }}
  storage:
    type: persistent-claim
    size: {{ .storage }}
    deleteClaim: false
    {{- with $.Values.storageClass }}
    class: {{ . }}
    {{- end }}
  template: {pod: {{ $pod }}, kafkaContainer: {{ toJson $container }}, initContainer: {{ toJson $container }}}
---
apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata: {name: {{ $.Release.Name }}}
spec:
  # Every edge file holds this certificate, and stops working when it expires.
  clusterCa: {validityDays: 3650}
  kafka:
    listeners:
      - name: platform
        port: 9093
        type: internal
        tls: true
        authentication: {type: scram-sha-512}
        networkPolicyPeers:
          - podSelector:
              matchLabels: {app.kubernetes.io/instance: {{ $.Release.Name }}}
              matchExpressions: [{key: herdmark/part, operator: In, values: [ingest, jobs, api]}]
      - name: farms
        type: {{ .listenerType }}
        tls: true
        authentication: {type: scram-sha-512}
        {{- if eq .listenerType "nodeport" }}
        port: 9094
        configuration: {bootstrap: {alternativeNames: [{{ quote .farmHost }}], nodePort: {{ .farmPort }}}}
        {{- else }}
        port: {{ .farmPort }}
        configuration: {bootstrap: {alternativeNames: [{{ quote .farmHost }}]}}
        {{- end }}
    # Kafka's own authorizer, named so that Strimzi leaves alone the rights that `farm add` gives.
    authorization:
      type: custom
      authorizerClass: org.apache.kafka.metadata.authorizer.StandardAuthorizer
      supportsAdminApi: false
      superUsers: [{{ $.Release.Name }}-platform]
    config:
      auto.create.topics.enable: false
      default.replication.factor: {{ $copies }}
      min.insync.replicas: {{ max 1 (sub $copies 1) }}
      offsets.topic.replication.factor: {{ $copies }}
      offsets.retention.minutes: 525600
      transaction.state.log.replication.factor: {{ $copies }}
      transaction.state.log.min.isr: {{ max 1 (sub $copies 1) }}
      {{- if eq $copies 1 }}
      log.flush.interval.messages: 1  # With no second broker, a receipt must mean that it is on disk.
      {{- end }}
  entityOperator:
    userOperator:
      resources: {requests: {cpu: 100m, memory: 384Mi}, limits: {memory: 384Mi}}
    template:
      pod: {{ $pod }}
      userOperatorContainer:
        securityContext: {{ toJson $container.securityContext }}
        # Or it would delete the farms' users, for which there is no KafkaUser.
        env: [{name: STRIMZI_IGNORED_USERS_PATTERN, value: '^farm\..+$'}]
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  name: {{ $.Release.Name }}-platform
  labels: {strimzi.io/cluster: {{ $.Release.Name }}}
spec:
  authentication: {type: scram-sha-512}
{{- end }}
{{- end }}
