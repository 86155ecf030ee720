image:
  repository: localhost/podfit
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
config:
  mode: enforce
  checks:
    limitRange: deny
    quota: deny
    placement: deny
    replicas: deny
    rollout: deny
    blockedByPods: warn
  defaults:
    - namespaceSelector: {}
      requests: {cpu: 100m, memory: 128Mi}
      limits: {cpu: "1", memory: 1Gi}
      injectLimits: whenRequired
  tolerations:
    guaranteed:
      - {key: podfit.io/qos, value: guaranteed, effect: NoSchedule}
      - {key: node.kubernetes.io/memory-pressure, operator: Exists, effect: NoSchedule}
    burstable:
      - {key: podfit.io/qos, value: burstable, effect: NoSchedule}
      - {key: node.kubernetes.io/memory-pressure, operator: Exists, effect: NoSchedule}
    bestEffort:
      - {key: podfit.io/qos, value: best-effort, effect: NoSchedule}
  schedulerNames: [default-scheduler]
  passingTaints: []
  ignoredResources: []
  otherNodesMayAppear: auto
  nodePools: []
webhook:
  failurePolicy: Ignore
  timeoutSeconds: 3
  excludedNamespaces: []
  namespaceSelector: {}
  matchConditions: []
  annotations: {}
tls:
  mode: selfManaged
  selfManaged:
    lifetime: 24h
    caLifetime: 8760h
  certManager:
    issuerRef: {}
  existingSecret:
    name: ""
    caBundle: ""
  clientCA: ""
replicaCount: 2
port: 10250
hostNetwork: false
hostNetworkPort: 10270
listenAddress: 0.0.0.0
shutdownDelaySeconds: 5
log:
  level: info
  format: json
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
metrics:
  enabled: true
  port: 10271
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []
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
topologySpreadConstraints:
  - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, matchLabelKeys: [pod-template-hash]}
  - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, matchLabelKeys: [pod-template-hash]}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
podLabels: {}
podAnnotations: {}
commonLabels: {}
env: []
fullnameOverride: ""
