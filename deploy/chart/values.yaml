nameOverride: ""
# Objects are named <fullname>-recommender and so on. The release "vpa" gives upstream's names.
fullnameOverride: ""
namespaceOverride: ""
commonLabels: {}
imagePullSecrets: []

# "vpa-rs" or "any". Empty means "vpa-rs" when this release runs all three components from vpa-rs images.
peers: ""
# Given to every component, as in "InPlace=true,CPUStartupBoost=false".
featureGates: ""

# Each is installed if it is missing, upgraded if this release installed it, and never deleted. "helm template",
# and so Argo CD, cannot see the cluster: there, switch off the CRDs that belong to someone else.
crds:
  verticalpodautoscalers: true
  verticalpodautoscalercheckpoints: true

rbac:
  create: true
  # Rules added for every component, to follow an owner chain through a custom kind:
  #   - {apiGroups: [operators.example.com], resources: [podsets], verbs: [get]}
  extraRules: []
  # Adds a PodSecurityPolicy where the cluster still serves that kind (before 1.25).
  pspEnabled: false

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  seccompProfile: {type: RuntimeDefault}
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# Both need the Prometheus Operator's CRDs.
metrics:
  serviceMonitor: {enabled: false, labels: {}, interval: ""}
  prometheusRule: {enabled: false, labels: {}}

# Keys that the three components share:
#   image.tag            Empty means the chart's appVersion.
#   implementation       "vpa-rs" or "upstream": whose flags, probes and permissions the image needs. Empty
#                        means "upstream" for a repository that contains "autoscaling/vpa-", else "vpa-rs".
#   podDisruptionBudget  Made above one replica. Takes minAvailable or maxUnavailable (default 1).
#   affinity             Empty prefers a different node for each replica.

recommender:
  enabled: true
  # Any other name serves only the VPAs that list it in spec.recommenders, and goes into every object's name.
  name: default
  # Usage from external.metrics.k8s.io in place of metrics.k8s.io.
  externalMetrics: {enabled: false, cpuMetric: "", memoryMetric: ""}
  # On above one replica, unless "enabled" is set.
  leaderElection: {resourceNamespace: "", resourceName: "", leaseDuration: 15s, renewDeadline: 10s, retryPeriod: 2s}
  image:
    repository: localhost/vpa-rs/vpa-recommender
    tag: ""
    pullPolicy: IfNotPresent
  implementation: ""
  replicas: 2
  revisionHistoryLimit: 10
  extraArgs: []
  extraEnv: []
  # Each component's requests cover 5,000 VPAs and its limit 150,000 pods; see docs/performance.md.
  resources:
    requests: {cpu: 10m, memory: 80Mi}
    limits: {memory: 512Mi}
  serviceAccount: {create: true, name: "", labels: {}, annotations: {}}
  podDisruptionBudget: {enabled: true}
  annotations: {}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  volumes: []
  volumeMounts: []

updater:
  enabled: true
  leaderElection: {resourceNamespace: "", resourceName: "", leaseDuration: 15s, renewDeadline: 10s, retryPeriod: 2s}
  image:
    repository: localhost/vpa-rs/vpa-updater
    tag: ""
    pullPolicy: IfNotPresent
  implementation: ""
  replicas: 2
  revisionHistoryLimit: 10
  extraArgs: []
  extraEnv: []
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 384Mi}
  serviceAccount: {create: true, name: "", labels: {}, annotations: {}}
  podDisruptionBudget: {enabled: true}
  annotations: {}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  volumes: []
  volumeMounts: []

admissionController:
  enabled: true
  # 0 means 10250, which private GKE and EKS firewalls allow, or 8000 with hostNetwork.
  port: 0
  hostNetwork: false
  # An empty name means <fullname>-webhook.
  service: {name: "", annotations: {}}
  mutatingWebhookConfiguration:
    annotations: {}
    failurePolicy: Ignore
    timeoutSeconds: 5
    namespaceSelector: {}
    objectSelector: {}
  # With neither tls.secretName nor certManager, the admission controller makes and rotates its own certificates.
  tls:
    # The lifetime of those certificates, such as 2160h. Empty means the flag's default.
    lifetime: ""
    # A Secret of yours to mount instead, and its keys.
    secretName: ""
    secretKeys: {caCert: ca.crt, cert: tls.crt, key: tls.key}
    # That Secret's CA as PEM, for the caBundle. Only upstream's image needs it.
    caCert: ""
  certManager:
    enabled: false
    # Empty makes a self-signed CA for this release.
    issuerRef: {}
  image:
    repository: localhost/vpa-rs/vpa-admission-controller
    tag: ""
    pullPolicy: IfNotPresent
  implementation: ""
  replicas: 2
  revisionHistoryLimit: 10
  extraArgs: []
  extraEnv: []
  resources:
    requests: {cpu: 10m, memory: 48Mi}
    limits: {memory: 384Mi}
  serviceAccount: {create: true, name: "", labels: {}, annotations: {}}
  podDisruptionBudget: {enabled: true}
  annotations: {}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  volumes: []
  volumeMounts: []
