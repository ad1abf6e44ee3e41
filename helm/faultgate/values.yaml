image:
  # Required. Build deploy/Dockerfile and push it where your cluster can pull it.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  # sha256:...; wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Set exactly one of nats.url, nats.urlSecret.name and trialNats.enabled. The server needs JetStream.
nats:
  # One or more URLs, separated by commas, without a password.
  url: ""
  # A Secret that holds the URL, for a user and password or a token. Restart the pods after changing it.
  urlSecret:
    name: ""
    key: url
  # A Secret that holds a NATS credentials file.
  credentialsSecret:
    name: ""
    key: nats.creds
  # The JetStream domain of the streams, where leaf nodes link several (docs/nats.md).
  domain: ""

# Who may use the API (docs/security.md). Accept ServiceAccounts, name at least one Secret, require
# client certificates, or set `open`. The gateway notices when a Secret changes.
auth:
  # No authentication: whoever reaches the Service can read, send and dismiss failures.
  open: false
  # A Secret that holds the output of `faultgate token --static`.
  tokensSecret:
    name: ""
    key: tokens.toml
  # A Secret that holds the key that JWTs are checked with. The algorithm is config.auth.jwt_algorithm.
  jwtKeySecret:
    name: ""
    key: jwt.key
  # Accepts the tokens of this cluster's ServiceAccounts, which thin sidecars send.
  serviceAccounts:
    enabled: false
    # Required. The `issuer` in the output of: kubectl get --raw /.well-known/openid-configuration
    issuer: ""
    # It must equal the sidecars' upstream.audience.
    audience: faultgate
    # A public address of the issuer's keys. If empty, the gateway asks the API server, as its own ServiceAccount.
    jwksUrl: ""
    # Kubernetes lets every ServiceAccount read those keys. Where that was taken away, this adds a
    # ClusterRoleBinding that gives it to the gateway's.
    createRoleBinding: false
    # A pod in these namespaces may publish and subscribe as the service that has its ServiceAccount's name.
    # If empty, the release's namespace. "*" means all, so that any of them can take any service's name.
    namespaces: []
    # Rules of your own, in place of `namespaces`. The first that matches applies.
    grants: []
    # - claims: {sub: "system:serviceaccount:{namespace}:{account}"}
    #   services: ["{namespace}.{account}"]
    #   can: [publish, subscribe]

tls:
  # A Secret with tls.crt and tls.key, as cert-manager writes. It turns TLS on for the API.
  secretName: ""
  # Every client then needs a certificate from that Secret's ca.crt.
  requireClientCertificate: false

# Sends loud conditions to Alertmanager (docs/outputs.md). Its filter and labels go under config.alertmanager.
alertmanager:
  # Every member of the cluster, separated by commas, without a password.
  url: ""
  # Or a Secret that holds them, for a user and password.
  urlSecret:
    name: ""
    key: url
  # A Secret that holds a bearer token.
  tokenSecret:
    name: ""
    key: token

# Sends the feed to these receivers (docs/outputs.md).
webhooks: []
# - name: pager
#   # Required. A Secret with the key `secret`, which signs, and with `url` unless that is given here.
#   secretName: pager-webhook
#   url: https://pager.example.com/faultgate
#   filter: {min_loudness: notify, environments: [production]}
#   timeout: 15s
#   # Further keys of that Secret: a bearer token, and the CAs to trust.
#   tokenKey: token
#   caKey: ca.crt
# # Slack and PagerDuty hear of incidents (docs/outputs.md). Set config.public_url for a link to the console.
# - name: chat
#   format: slack
#   # A Secret with the key `url`.
#   secretName: slack-webhook
# - name: on-call
#   format: pagerduty
#   # A Secret with the key `routing_key`.
#   secretName: pagerduty

# FOR TRYING OUT ONLY: one NATS pod with no password, whose data goes when the pod does.
trialNats:
  enabled: false
  image: nats:2.11
  pullPolicy: IfNotPresent
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}

gateway:
  # Turn off where only sidecars run, to install the monitoring alone.
  enabled: true

# One replica owns each lane; the others serve subscribers and stand by.
replicaCount: 2
lanes: [default]

# Becomes the gateway's TOML file, so any of its settings goes here. A change restarts the pods.
config:
  log:
    format: json
  # nats:
  #   replicas: 3

# ConfigMaps of this namespace that hold teams' rule files. An edit needs no restart, and a
# ConfigMap that is missing counts as empty.
ruleConfigMaps: []

metrics:
  # How many services of a lane have their own label in metrics. The rest share `_other`. Null means 200.
  servicesMax: null

# More environment, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: []
envFrom: []
extraVolumes: []
extraVolumeMounts: []

# Use "[::]" in an IPv6 cluster.
listenHost: 0.0.0.0

service:
  type: ClusterIP
  port: 7477
  opsPort: 9477
  annotations: {}

# With `auto`, one lane requests 64Mi and is limited to 256Mi. Each further lane adds 10Mi and 64Mi.
# A replica has about 100Mi of fixed budgets, for requests, subscribers and caches. A full lane adds 22Mi
# of state, history and incidents, which its owner holds twice, and its state once more in a checkpoint.
# With a limit of your own, the request no longer grows. There is no CPU limit, because throttling would
# delay the feed during the storms that it exists for.
resources:
  requests: {cpu: 50m, memory: auto}
  limits: {memory: auto}

# Both meet the "restricted" Pod Security Standard.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# Created when there is more than one replica.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# If empty, the replicas prefer different nodes and zones.
topologySpreadConstraints: []
affinity: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
# If empty, the chart makes a ServiceAccount when it needs one to fetch the cluster's keys.
serviceAccountName: ""
podAnnotations: {}
podLabels: {}

networkPolicy:
  enabled: false
  # Who may reach the API (and the trial NATS): by default, this namespace. Add those of thin sidecars.
  apiFrom:
    - podSelector: {}
  # Who may reach /metrics: by default, any namespace.
  metricsFrom:
    - namespaceSelector: {}
  # Egress rules. If empty, egress is not limited; otherwise allow DNS, NATS, the outputs, any OTLP
  # collector, and for auth.serviceAccounts the API server.
  egress: []

monitoring:
  # Added to the monitors and the rules. kube-prometheus-stack wants `release: <its release name>`.
  labels: {}
  interval: 15s
  # Choose one of these two. They, the sidecar monitor and the rules need the Prometheus Operator.
  serviceMonitor:
    enabled: false
  podMonitor:
    enabled: false
  # Scrapes every pod that has a port named faultgate-ops, as the sidecar does.
  # Enable it in one release only, or sidecars are counted twice.
  sidecarMonitor:
    enabled: false
    # Every namespace if empty.
    namespaces: []
  rules:
    enabled: false
    # Where your copy of docs/runbook.md can be read. Each alert links to its section.
    runbookUrl: ""
    # Names of alerts to leave out.
    disabled: []
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboards:
    enabled: false
    # The release's namespace if empty.
    namespace: ""
    labels:
      grafana_dashboard: "1"
    annotations: {}

fullnameOverride: ""
