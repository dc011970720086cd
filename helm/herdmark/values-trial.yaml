# Everything in the cluster, once. Nothing here survives the loss of a node's disk.
serve:
  maxTeachers: 1
  maxStudents: 2
  cpu: {max: 1}
kafka: {storage: 20Gi}
s3: {storage: 20Gi}
postgres: {storage: 20Gi}
