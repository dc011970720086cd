# docs/kubernetes.md explains these. Begin from values-trial.yaml or values-production.yaml.

image:
  repository: ""  # where you pushed the image of infra/platform.Dockerfile
  tag: ""  # by default, the chart's appVersion
  pullSecrets: []

# A Secret of your own, in place of the one that the chart generates and keeps. Its keys are serve-token,
# and for what is bundled postgres-password, redis-password, s3-access-key and s3-secret-key.
existingSecret: ""

# Any other setting of docs/platform.md, without HERDMARK_. None of them is secret.
settings: {}

weights:
  fromObjectStore: false  # after `herdmark hub push`, for a cluster with no internet

console:
  host: ""
  tlsSecret: ""
  ingressClass: ""
  annotations: {}

kafka:
  bundled: true
  farmHost: ""  # the name by which farms reach Kafka
  farmPort: 9094
  # If it is bundled:
  listenerType: loadbalancer
  brokers: 1
  storage: 50Gi
  resources: {requests: {cpu: 500m, memory: 2Gi}, limits: {memory: 2Gi}}
  # If not:
  servers: ""
  user: ""
  password: {name: "", key: password}
  ca: {name: "", key: ca.crt}  # if the system does not trust it

s3:
  bundled: true
  bucket: herdmark
  image: minio/minio:RELEASE.2025-09-07T16-13-09Z
  storage: 50Gi
  resources: {requests: {cpu: 100m, memory: 512Mi}, limits: {memory: 1Gi}}
  url: ""
  accessKey: {name: "", key: access-key}
  secretKey: {name: "", key: secret-key}

redis:
  bundled: true
  image: redis:8
  resources: {requests: {cpu: 50m, memory: 256Mi}, limits: {memory: 2Gi}}
  url: {name: "", key: url}

postgres:
  bundled: true
  image: postgres:18
  storage: 50Gi
  resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 2Gi}}
  url: {name: "", key: url}

serve:
  maxTeachers: 4
  maxStudents: 16
  head:
    resources: {requests: {cpu: 500m, memory: 4Gi}, limits: {memory: 4Gi}}
  cpu:
    min: 1
    max: 4
    resources: {requests: {cpu: 4, memory: 10Gi}, limits: {memory: 10Gi}}
  gpu:
    min: 0
    max: 0  # With any, the models run on GPUs.
    resources: {requests: {cpu: 4, memory: 16Gi}, limits: {memory: 16Gi, nvidia.com/gpu: 1}}
    nodeSelector: {}
    tolerations: []

ingest:
  replicas: 1
  maxReplicas: 1  # Above `replicas`, it is scaled on lag, which needs an external metrics adapter.
  lagPerReplica: 200  # messages
  resources: {requests: {cpu: 1, memory: 1Gi}, limits: {memory: 4Gi}}

api:
  replicas: 1
  resources: {requests: {cpu: 500m, memory: 2Gi}, limits: {memory: 6Gi}}

jobs:
  replicas: 1  # Each distils one camera's student at a time.
  resources: {requests: {cpu: 1, memory: 2Gi}, limits: {memory: 4Gi}}

monthly:
  # Daily through the first week, because a shared model reaches the farms in steps a day apart.
  schedule: "0 2 1-7 * *"
  resources: {requests: {cpu: 4, memory: 12Gi}, limits: {memory: 12Gi}}

# The namespaces that the network policies let in.
namespaces:
  ingress: ingress-nginx
  monitoring: monitoring
  kuberay: kuberay

storageClass: ""
