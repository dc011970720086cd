# Three Kafka brokers in the cluster. S3, Redis and PostgreSQL are yours, and these Secrets must exist.
kafka:
  brokers: 3
  storage: 1000Gi
  resources: {requests: {cpu: 2, memory: 8Gi}, limits: {memory: 8Gi}}
s3:
  bundled: false  # and give s3.url
  accessKey: {name: herdmark-s3}
  secretKey: {name: herdmark-s3}
redis:
  bundled: false
  url: {name: herdmark-redis}
postgres:
  bundled: false
  url: {name: herdmark-postgres}
serve:
  maxTeachers: 8
  maxStudents: 64
  cpu: {min: 2, max: 20}
ingest: {replicas: 2, maxReplicas: 32}
api: {replicas: 2}
jobs: {replicas: 2}
