# Turns on every optional part of the shared chart, for test_chart.py.
image:
  repository: example.test/faultgate
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
imagePullSecrets: [{name: pull}]
nats:
  urlSecret: {name: nats-url}
  credentialsSecret: {name: nats-credentials}
auth:
  tokensSecret: {name: tokens}
  jwtKeySecret: {name: jwt}
tls: {secretName: certificate, requireClientCertificate: true}
alertmanager:
  urlSecret: {name: alertmanager}
  tokenSecret: {name: alertmanager}
webhooks:
  - {name: on_call, secretName: pager, tokenKey: bearer, timeout: 5s, filter: {tiers: [A], lanes: [billing]}}
  - name: chat
    secretName: chat
    url: https://chat.example.test/hook
    filter: {dependencies: ["orders-db:5432"], environments: [production]}
  - {name: slack, format: slack, secretName: slack}
  - {name: duty, format: pagerduty, secretName: duty, url: "http://127.0.0.1:1/v2/enqueue"}
replicaCount: 3
lanes: [default, billing]
config:
  log: {level: debug}
  public_url: https://faultgate.example.test
  alertmanager: {labels: [cluster=eu]}
  rules: {success_quiet: 20s, notify_failures: 5, surge_failures: 1000000, flap_quiet_max: 30m}
  dependencies: [{name: orders-db, hosts: ["orders-db-*", 10.2.0.0/16]}]
  nats: {replicas: 3, input_max_bytes: 1GiB}
env: [{name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector:4318"}]
envFrom: [{secretRef: {name: otlp}}]
extraVolumes: [{name: roots, configMap: {name: roots}}]
extraVolumeMounts: [{name: roots, mountPath: /etc/ssl/certs}]
listenHost: "[::]"
service: {port: 80, annotations: {example.test/a: b}}
podDisruptionBudget: {maxUnavailable: 34%}
topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack}]
nodeSelector: {pool: system}
tolerations: [{key: dedicated, operator: Exists}]
priorityClassName: high
serviceAccountName: gateway
podAnnotations: {example.test/a: b}
podLabels: {team: platform}
networkPolicy:
  enabled: true
  egress: [{ports: [{port: 4222}, {port: 53, protocol: UDP}]}]
monitoring:
  labels: {release: prometheus}
  serviceMonitor: {enabled: true}
  sidecarMonitor: {enabled: true, namespaces: [apps]}
  rules: {enabled: true}
  dashboards: {enabled: true, namespace: monitoring, annotations: {grafana_folder: faultgate}}
