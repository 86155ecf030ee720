# No image is published. Build one with `make image IMAGE=...`.
image:
  repository: localhost/podfit
  # Defaults to the chart's appVersion.
  tag: ""
  # sha256:...; takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# podfit's configuration file, with its defaults.
config:
  # audit changes nothing, and says what enforce would do: start there. warn mutates, and returns
  # each denial as a warning. off does nothing. A namespace's podfit.io/mode label overrides this.
  mode: enforce
  # Each is deny, warn or off.
  checks:
    limitRange: deny
    quota: deny
    placement: deny
    replicas: deny
    rollout: deny
    # deny also refuses a pod whose affinity or spread fails only because of today's pods.
    blockedByPods: warn
  # For containers that have none of their own. The first matching rule applies; [] adds nothing.
  # A rule can also select by podSelector and containerNames.
  defaults:
    - namespaceSelector: {}
      requests: {cpu: 100m, memory: 128Mi}
      limits: {cpu: "1", memory: 1Gi}
      # whenRequired (by a quota or LimitRange), or always.
      injectLimits: whenRequired
      # leaveOut a request that would make pods wait, preempt or enter a quota, or keep it.
      whenFull: leaveOut
  # Added by QoS class. Taint a node podfit.io/qos=<class>:NoSchedule to reserve it for that class.
  # A namespaceSelector here limits them to some namespaces.
  tolerations:
    guaranteed:
      - {key: podfit.io/qos, value: guaranteed, effect: NoSchedule}
    burstable:
      - {key: podfit.io/qos, value: burstable, effect: NoSchedule}
    bestEffort:
      - {key: podfit.io/qos, value: best-effort, effect: NoSchedule}
  # Placement is judged only for these schedulers.
  schedulerNames: [default-scheduler]
  # Keys or prefixes of taints that go away by themselves, added to the built-in list.
  passingTaints: []
  # Extended resources that the scheduler does not account.
  ignoredResources: []
  # Other mutating webhooks or policies that add no tolerations, requests or limits, added to the built-in list.
  passiveWebhooks: []
  # Where cluster-autoscaler runs, if not in kube-system. Tenants must not be able to write there.
  autoscalerNamespaces: []
  # auto looks for signs of an autoscaler. false: the nodes and pools are all there will be.
  otherNodesMayAppear: auto
  # Nodes that an autoscaler can add. Listing any makes auto mean false. `podfit pools` prints them.
  nodePools: []
  # - name: gpu
  #   labels: {accelerator: a100}
  #   requirements: [{key: topology.kubernetes.io/zone, operator: In, values: [a, b]}]
  #   taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
  #   allocatable: {cpu: "31", memory: 240Gi, nvidia.com/gpu: 4}
  #   maxNodes: 8
  # Warn instead of denying, up to and including a date. Each may also name a kind and a rule.
  exceptions: []
  # - {namespace: ml, name: trainer, until: 2030-01-31, reason: the GPU nodes are on order}
  # The only namespaces in which podfit.io/placement: skip counts. Unset, it counts everywhere.
  # placementSkipNamespaces: [platform]
  # Record denials, warnings and what audit mode holds back as Events. This grants podfit the right to.
  events: true

webhook:
  # Ignore admits a request when podfit cannot be reached. Fail refuses it, and needs two replicas.
  failurePolicy: Ignore
  timeoutSeconds: 3
  # podfit answers only at secret paths that it gives the API server, and changes them this often.
  pathLifetime: 5m
  # Set this for one upgrade from replicas without secret paths, if your tool renders the chart
  # without reading the cluster, as Argo CD and `helm template` do.
  upgradeFromPlainPaths: false
  # Never sent to podfit, as kube-system and the release's own namespace never are.
  excludedNamespaces: []
  # Narrows the namespaces further.
  namespaceSelector: {}
  # More CEL conditions, each {name, expression}. podfit is called only if all hold.
  matchConditions: []
  # For both webhook configurations.
  annotations: {}

tls:
  # selfManaged, certManager or existingSecret.
  mode: selfManaged
  selfManaged:
    # A number with s, m or h. Each is renewed at two thirds.
    lifetime: 24h
    caLifetime: 8760h
  certManager:
    # {name, kind, group} of an issuer that fills in ca.crt. By default the chart makes its own CA.
    issuerRef: {}
  existingSecret:
    # A kubernetes.io/tls Secret for <service>.<namespace>.svc.
    name: ""
    # The PEM of its CA. Leave it out only if webhook.annotations has something else inject it.
    caBundle: ""
  # The PEM of a CA. If set, podfit takes reviews only with a client certificate that it signed,
  # and needs no secret paths.
  clientCA: ""

replicaCount: 2

# Private GKE control planes may reach 10250 without a firewall rule.
port: 10250
# For a control plane that cannot reach pod addresses. Each replica then needs its own node.
hostNetwork: false
# Used in place of `port` with hostNetwork, because the kubelet holds 10250 there.
hostNetworkPort: 10270
# "::" for pods that have only IPv6 addresses.
listenAddress: 0.0.0.0

# How long a stopping replica goes on serving, while the Service forgets it.
shutdownDelaySeconds: 5

log:
  # error, warn, info, debug or trace.
  level: info
  # text or json.
  format: json

# The memory request holds the worst of the clusters in docs/performance.md through a relist, and the
# limit adds room for the largest reviews.
# There is no CPU limit, because throttling would delay other people's requests.
resources:
  requests: {cpu: 50m, memory: 192Mi}
  limits: {memory: 512Mi}

metrics:
  enabled: true
  port: 10271
  # Needs the Prometheus Operator.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  # A PrometheusRule. Needs the Prometheus Operator.
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

networkPolicy:
  enabled: false
  # NetworkPolicy peers. An empty list allows any address.
  webhookFrom: []
  metricsFrom: []
  # The API server, and DNS in case the cluster gives it by name.
  egress:
    - ports:
        - {port: 443, protocol: TCP}
        - {port: 6443, protocol: TCP}
        - {port: 53, protocol: TCP}
        - {port: 53, protocol: UDP}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# Each gets podfit's own labelSelector unless it has one. These only prefer, so one node is enough.
topologySpreadConstraints:
  - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, matchLabelKeys: [pod-template-hash]}
  - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, matchLabelKeys: [pod-template-hash]}

# These meet the restricted Pod Security Standard. The image runs as 65532.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podLabels: {}
podAnnotations: {}
# For every object of the release.
commonLabels: {}
# More environment variables for the container.
env: []

# The name of every object. Defaults to the release's name, with -podfit added if it lacks that.
fullnameOverride: ""
