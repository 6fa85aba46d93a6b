# docs/kubernetes.md explains these. The defaults are for 10,000 players online, of a million known.

# Build it from docker/Dockerfile, and push it where your cluster can pull it.
image:
  repository: evenmatch
  tag: ""  # The chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The settings file of every service: --set-file settings=evenmatch.toml
# It is kept in a ConfigMap, so give each secret in it as { env = NAME } or { file = PATH }.
settings: ""
# Overrides kafka.brokers in the settings. Set one of the two.
brokers: ""
logLevel: info

# Each of these can also be set under a service, `backup` or `restore`, for those pods alone.
defaults:
  # Variables from Secrets of yours, such as KAFKA_PASSWORD: {name: kafka-login, key: password}
  secretEnv: {}
  # Secrets of yours, whose keys become the files /run/secrets/NAME/KEY.
  secretFiles: []
  env: {}
  serviceAccountName: ""
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

# Each service has one process more than it needs, to take over from a crash. A process works on
# one core, and has no CPU limit: a throttled one would make players wait.
matcher:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 2Gi}

ratings:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 3Gi}
    limits: {memory: 8Gi}

form:
  replicas: 2
  resources:
    requests: {cpu: 200m, memory: 1Gi}
    limits: {memory: 3Gi}

# It needs an [allocator] table in the settings.
allocator:
  replicas: 0
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

gateway:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}
  secretEnv:
    # A postgresql:// URL, and an operator's key.
    EVENMATCH_DATABASE: {name: evenmatch, key: database}
    EVENMATCH_API_KEY: {name: evenmatch, key: api-key}

backup:
  enabled: true
  schedule: "17 3 * * *"  # In UTC.
  # A restore finds later erasures only for as long as Kafka keeps them: 7 days by its default.
  keepDays: 6
  size: 20Gi
  storageClassName: ""
  # A PersistentVolumeClaim of yours, in place of the chart's.
  existingClaim: ""
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}

# While `file` names a backup on that volume, a Job restores it, and the services are stopped.
restore:
  file: ""
  # A file on that volume for `evenmatch restore --erased`.
  erased: ""

# A PodMonitor and the alerts, for Prometheus Operator.
monitoring:
  enabled: false
  # What your Prometheus selects them by.
  labels: {}
