# Troupe's image, for the nodes and for the sidecar of every function or build pod.
# scripts/images builds it.
image:
  repository: localhost/troupe
  # Empty means the chart's appVersion.
  tag: ""
  # Also for the images of function pods.
  pullPolicy: IfNotPresent
  # Names of Secrets. Each must exist in the release's namespace and in every served one.
  pullSecrets: []

# Images to run in place of the runtimes and builders that environments name. A key is a whole
# reference, or a bare name that matches Fission's own images under any registry, variant or tag.
# With no entry, environments run what they name. Map a runtime and its builder together, so that
# code is built for the interpreter that runs it. The Node.js builder goes by both node-builder and
# nodejs-builder.
#   python-env: registry.example.com/troupe/python-env:0.1.0
#   python-builder: registry.example.com/troupe/python-builder:0.1.0
runtimeImages: {}

# The namespaces whose functions are served, which must exist. Nodes get rights in these alone.
# Empty means all.
namespaces: []

# Whether API nodes also read and write objects, as on one machine. The admin token then
# opens every Secret in the served namespaces.
objectsApi: false

# true runs one node with every role, in place of the four Deployments below, whose `replicas` and
# `resources` then do not count. Routes do not answer while it restarts.
singleNode: false

# Routers answer calls. Each role's `resources` are merged over the common ones, further down.
router:
  replicas: 2
  resources: {}
  # The Service in front of them. Its port is 80, or 443 with TLS.
  name: router
  type: ClusterIP
  # For the types NodePort and LoadBalancer. 0 lets Kubernetes choose.
  nodePort: 0
  annotations: {}
  tls:
    # A kubernetes.io/tls Secret in the release's namespace. Routers then speak only TLS, to Ingress
    # controllers too. A renewal needs no restart.
    secret: ""
  # Addresses and CIDR ranges whose forwarding headers are believed, such as an Ingress controller's.
  trustedProxies: []
  # The largest request body. 0 means no limit.
  maxBodyBytes: 0

# Makes routes ask for a token; see docs/edge.md.
authentication:
  # A Secret in the release's namespace with username, password and jwtSigningKey, as in Fission's chart.
  # Empty means that no token is needed. Routers and API nodes read it when they start.
  existingSecret: ""
  # Where to log in, how long a token lasts, and its `iss`.
  path: /auth/login
  expiry: 2m
  issuer: fission

# Has the routers offer functions as MCP tools; see docs/mcp.md.
mcp:
  enabled: false
  # The port of the Service, whose name ends in -mcp. It speaks TLS if the routers do.
  port: 8890
  # A Secret in the release's namespace whose jwtSigningKey signs clients' tokens. Leave it empty with
  # authentication.existingSecret, whose key is then used. Without either, only API keys are taken.
  existingSecret: ""
  # true lets anyone who reaches the Service call every tool, unless there is a signing key.
  allowInsecure: false

# One pool node manages the function pods and the builds. The others stand by.
pool:
  replicas: 2
  resources: {}

# One triggers node runs the timers, watches, queues, stored calls and canaries, and keeps the
# Ingresses. The others stand by. Without one, a lost machine stops them until Kubernetes replaces the
# pod, which takes minutes.
triggers:
  replicas: 2
  resources: {}

# API nodes serve the CLI and uploaded code. More than one needs a ReadWriteMany volume.
api:
  replicas: 1
  resources: {}

# Each build of a source package runs in a pod of its own.
builds:
  # The longest build. A Package's annotation troupe/build-timeout wins.
  timeout: 30m
  # How many run at once. The others wait.
  max: 2

# The broker of each MessageQueueTrigger that names no server itself; see docs/queues.md.
queue:
  # Or nats-jetstream. Built-in topics, of the type statestore, need only the ledger.
  type: kafka
  # Its servers, between commas. Empty means that there is no such broker.
  url: ""
  # A Secret in the release's namespace, with a key for each further setting, such as `password` or
  # `ca`. Only triggers nodes get it, and they read it when they start.
  secret: ""

# Where asynchronous calls, built-in topics and functions' state are kept; see docs/chart.md.
ledger:
  # A Secret in the release's namespace with the URL of a PostgreSQL database, and optionally the
  # ca.crt that signed the server's certificate. Nodes read the URL when they start. Empty means
  # SQLite on the volume with singleNode and persistence, and otherwise no ledger.
  existingSecret: ""
  # The Secret's key for the URL.
  urlKey: url

# Uploads of 256 KiB or more by Fission's own CLI. It needs the cluster to have exactly one Service
# labelled application=fission-storage.
fissionCli:
  # true gives that label to a Service and to the API pods. auto does so unless another Service has
  # it, and needs the right to list Services in all namespaces. With `helm template`, auto is false.
  uploads: auto
  # Makes the Secret fission-internal-auth, whose key `secret` signs uploads, unless there is one. Make
  # it yourself if you deploy what `helm template` prints, which would have a new key each time.
  makeSecret: true

links:
  # A Secret with ca.crt, tls.crt and tls.key, by which nodes know each other. Otherwise the chart
  # makes one and keeps it. Give one if you deploy what `helm template` prints: that cannot see the
  # cluster, and makes new keys each time.
  existingSecret: ""

# How a router connects to function pods: the ROUTER_* variables of docs/settings.md.
roundTripper:
  # The first connect timeout and the first pause, and what multiplies both after each attempt.
  timeout: 50ms
  timeoutExponent: 2
  maxRetries: 10
  # Connect timeouts after which a pod is dropped.
  svcAddressMaxRetries: 5
  # Caps every caller's wait for a slot. Empty leaves it to the function.
  svcAddressUpdateTimeout: ""
  keepAliveTime: 30s
  disableKeepAlive: false
  # For each worker and I/O thread. Null keeps as many as the worker has slots.
  maxIdleConnsPerHost: null

ingress:
  # The class of the Ingresses that routes ask for. Empty means the cluster's default.
  className: ""
  # With router.tls.secret, Ingresses lead to a Service of their own. These are its annotations, by
  # which some controllers learn how to check the routers' certificate.
  serviceAnnotations: {}

# Where uploaded and built code is stored, and with singleNode the ledger.
persistence:
  # false uses an emptyDir: packages lose their uploaded code whenever the API node's pod is replaced.
  enabled: true
  # A claim of your own. Otherwise the chart makes one, which outlives `helm uninstall`.
  existingClaim: ""
  # Or ReadWriteMany. With existingClaim, say what that claim has. A claim's mode cannot change.
  accessMode: ReadWriteOnce
  # Empty means the cluster's default class, and "-" none.
  storageClass: ""
  size: 8Gi
  # Removes an archive that no package has referred to for this long. 0 never does.
  pruneAfter: 1h

# Each node's. It keeps the served namespaces' objects, Secrets and ConfigMaps in memory.
resources:
  requests: {cpu: 100m, memory: 64Mi}
  limits: {memory: 1Gi}

# Those of the sidecar in every function or build pod. Empty means requests of 10m and 16Mi.
sidecarResources: {}

# How long a stopping router or API node still takes calls, for Services and load balancers to drop it.
drainDelaySeconds: 5
# The time that open calls get after that.
drainTimeoutSeconds: 120

# What nodes write to their pods' logs; see docs/monitoring.md.
logs:
  # Or json.
  format: text
  # true adds a JSON line for each request, on standard output.
  access: false

# Has nodes send spans over OTLP; see docs/monitoring.md. extraEnv takes any other OTEL_* variable.
openTelemetry:
  # Such as collector.observability.svc:4317, or a URL. Empty means no traces.
  otlpCollectorEndpoint: ""
  # Or http/protobuf.
  otlpProtocol: grpc
  # Whether an endpoint without a scheme is reached without TLS.
  otlpInsecure: true
  # Such as a=1,b=2. They show in the Deployments, so give a key by extraEnv, from a Secret.
  otlpHeaders: ""
  tracesSampler: parentbased_traceidratio
  # The share of traces that a sampler with a ratio keeps.
  tracesSamplingRate: "0.1"
  # It must include tracecontext.
  propagators: tracecontext,baggage

# Has the Prometheus Operator scrape every node. Its CRDs must be installed.
serviceMonitor:
  enabled: false
  # Those by which your Prometheus selects ServiceMonitors, such as `release: prometheus`.
  labels: {}
  # Empty means Prometheus' own.
  interval: ""
  # NetworkPolicy peers that may scrape. Metrics share the admin listeners' port.
  from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

networkPolicy:
  enabled: true
  # With `namespaces` empty: where the workers' policy exists from the install on. The pool node makes the others.
  workerNamespaces: [default]
  # NetworkPolicy peers that may call routes and MCP tools. Empty means anyone.
  routerFrom: []
  # Peers that may reach the admin listeners, besides function pods. The CLI needs no entry.
  adminFrom: []

rbac:
  # Makes roles for you to bind to those who use the CLI; see docs/kubernetes.md.
  userRoles: true

# Flags of `troupe serve`, such as --log-level=debug, and Kubernetes EnvVars. Both win over the above.
extraArgs: []
extraEnv: []

# Labels of machines. Each role's replicas go to different values of them, where that is possible.
spreadOver: [kubernetes.io/hostname]

# Of the nodes' pods.
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
