# Every value is described in docs/configuration.md.

image:
  # Where `make push REGISTRY=...` put the images. `localhost` names images loaded into the nodes.
  registry: localhost
  # Empty: the chart's version.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace, for LDLS's own images.
  pullSecrets: []

# The pods that hold the extender and, beside it, kube-scheduler.
replicas: 2
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: CriticalAddonsOnly, operator: Exists}
affinity: {}
podLabels: {}
podAnnotations: {}
# Empty: the chart creates a class above every workload's.
priorityClassName: ""

extender:
  # A whole reference, in place of <image.registry>/ldls-extender:<image.tag>.
  image: ""
  # ldls (the trained policy), earliest-start or earliest-finish.
  policy: ldls
  # A policy file from `ldls train`: --set-file extender.model=policy.onnx. Base64 text works too.
  model: ""
  # Trades locality against spread: how many more pods than the emptiest node a warm node may take.
  crowdLimit: 10
  # One Event for each placed pod, ten a second at most.
  events: true
  logLevel: info
  extraArgs: []
  extraEnv: []
  resources:
    requests: {cpu: 100m, memory: 200Mi}
    limits: {memory: 1Gi}

scheduler:
  # false: run the extender alone, for a built-in scheduler to call. See presets/built-in.yaml.
  enabled: true
  # What pods put in spec.schedulerName.
  name: ldls
  image:
    repository: registry.k8s.io/kube-scheduler
    # Empty: the cluster's version, without a vendor's suffix.
    tag: ""
  # What a hung extender costs each pod, until its liveness probe restarts it.
  extenderTimeout: 2s
  # The extender and each plugin score a node from 0 to 100, times the weight. 0 turns a plugin off.
  extenderWeight: 10
  pluginWeights:
    # What the pod's author wrote, and replica spreading, outweigh the extender. With zone labels,
    # one replica more on a node lowers its spreading score by as little as a point.
    NodeAffinity: 1000
    TaintToleration: 1000
    InterPodAffinity: 1000
    PodTopologySpread: 1000
    # These decide when the extender abstains.
    NodeResourcesFit: 1
    NodeResourcesBalancedAllocation: 1
    # The extender replaces it.
    ImageLocality: 0
  # LeastAllocated spreads load; MostAllocated packs it. See presets/packing.yaml.
  resourceStrategy: LeastAllocated
  clientQps: 50
  clientBurst: 100
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 100Mi}
    limits: {memory: 8Gi}

# Used only with scheduler.enabled=false.
builtIn:
  # The fixed address that the built-in scheduler's configuration file names.
  clusterIP: ""
  # Where that scheduler's calls come from, as the extender sees them. It refuses all others.
  sourceCIDRs: []

agent:
  # false: every node is estimated from node.status.images.
  enabled: true
  # A whole reference, in place of <image.registry>/ldls-agent:<image.tag>.
  image: ""
  # The runtime's socket on the host. Empty: look for it under /run.
  socket: ""
  # true where nodes pull from each other, as with Spegel or K3s's embedded mirror.
  peerMirror: false
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - operator: Exists
  affinity: {}
  priorityClassName: ""
  extraArgs: []
  resources:
    requests: {cpu: 10m, memory: 80Mi}
    limits: {memory: 128Mi}

# How the extender asks registries about images that no node holds.
registries:
  lookups: true
  # Names of kubernetes.io/dockerconfigjson Secrets in the release's namespace.
  secrets: []
  # true lets the extender read every Secret in the cluster, to use pods' own imagePullSecrets.
  podPullSecrets: false
  # Registry to URL, such as docker.io: https://mirror.example.com
  mirrors: {}
  # HOST[:PORT] entries that speak plain HTTP.
  plainHttp: []
  # Loopback or link-local HOST[:PORT] entries that may be asked.
  allowLocal: []
  # PEM text of private certificate authorities: --set-file registries.ca=ca.crt
  ca: ""
  # The name of a Secret that holds K3s's registries.yaml under that key.
  registriesYamlSecret: ""

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# The alerts of files/rules.yaml, for the Prometheus operator.
prometheusRule:
  enabled: false
  labels: {}

# files/dashboard.json in a ConfigMap, for Grafana's sidecar to load.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may read /metrics.
  metricsFrom:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
