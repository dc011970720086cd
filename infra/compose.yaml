# The platform on one Linux machine:  docker compose --file infra/compose.yaml up --detach
# A farm's box:  EDGE_FOLDER=/etc/herdmark docker compose --file infra/compose.yaml up --detach edge
name: herdmark

x-confined: &confined
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  network_mode: host  # The servers listen on loopback only, as they do without a container.

services:
  platform:
    <<: *confined
    build: {context: .., dockerfile: infra/platform.Dockerfile}
    command: [herdmark, up, --foreground]
    shm_size: 1gb
    stop_grace_period: 2m
    volumes: ["platform:/home/herdmark"]
    healthcheck: {test: [CMD, herdmark, status], interval: 1m, timeout: 30s, start_period: 10m}

  edge:
    <<: *confined
    profiles: [edge]
    build: {context: .., dockerfile: infra/edge.Dockerfile}
    volumes: ["spool:/home/herdmark", "${EDGE_FOLDER:-/etc/herdmark}:/etc/herdmark:ro"]

volumes:
  platform:
  spool:
