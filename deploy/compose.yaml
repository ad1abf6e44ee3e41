# NATS, the gateway, demo traffic, Prometheus and Grafana, for a look on one machine:
#   docker compose --file deploy/compose.yaml up --build
# Grafana is then at http://127.0.0.1:3000. Nothing asks for a password, so every port is published
# on loopback only.
name: faultgate

x-faultgate: &faultgate
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  nats:
    image: nats:2.11
    command: [--jetstream, --store_dir, /data]
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["nats:/data"]

  gateway:
    <<: *faultgate
    command: [serve, --nats, "nats://nats:4222"]
    environment:
      FAULTGATE_AUTH_OPEN: "true"
    depends_on: [nats]
    healthcheck:
      test: [CMD, faultgate, health, --ready]
      interval: 2s
      retries: 30
    ports: ["127.0.0.1:7477:7477", "127.0.0.1:9477:9477"]

  traffic:
    <<: *faultgate
    command: [demo, --traffic, --gateway, "http://gateway:7477"]
    depends_on:
      gateway:
        condition: service_healthy
    healthcheck:
      disable: true

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Editor
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/faultgate-failures.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  nats:
