# Every option that the defaults leave off, and every key of the configuration.
image: {tag: 7, digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
imagePullSecrets: [{name: registry}]
config:
  mode: warn
  checks: {limitRange: warn, quota: off, placement: deny, replicas: warn, rollout: "off", blockedByPods: deny}
  defaults:
    - namespaceSelector:
        matchLabels: {tier: batch}
        matchExpressions: [{key: team, operator: Exists}]
      podSelector: {matchLabels: {mesh: "true"}}
      containerNames: [proxy]
      requests: {cpu: 0.5, memory: 1073741824, ephemeral-storage: 1Gi}
      limits: {cpu: 2, memory: 2Gi}
      injectLimits: always
  tolerations:
    namespaceSelector: {matchLabels: {tier: batch}}
    guaranteed:
      - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 900}
    burstable: []
  schedulerNames: [default-scheduler, bin-packer]
  passingTaints: [example.com/starting]
  ignoredResources: [example.com/licence]
  exceptions:
    - {namespace: ml, name: trainer, kind: Job, rule: node-selector, until: 2030-01-31, reason: the GPU nodes are on order}
  placementSkipNamespaces: [platform]
  events: false
  otherNodesMayAppear: false
  nodePools:
    - name: gpu
      labels: {accelerator: a100}
      requirements: [{key: topology.kubernetes.io/zone, operator: In, values: [a, b]}]
      taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
      allocatable: {cpu: "31", memory: 240Gi, nvidia.com/gpu: 4}
      maxNodes: 8
webhook:
  failurePolicy: Fail
  pathLifetime: 1h
  excludedNamespaces: [monitoring]
  namespaceSelector:
    matchLabels: {tenant: "true"}
    matchExpressions: [{key: legacy, operator: DoesNotExist}]
  matchConditions: [{name: not-an-admin, expression: "request.userInfo.username != 'admin'"}]
  annotations: {example.com/owner: platform}
hostNetwork: true
listenAddress: "::"
metrics:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  alerts: {enabled: true, labels: {release: prometheus}}
  dashboard: {enabled: true}
networkPolicy:
  enabled: true
  webhookFrom: [{ipBlock: {cidr: 10.0.0.0/28}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
priorityClassName: system-cluster-critical
tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: system, operator: Exists}]}}
podLabels: {example.com/tier: platform}
podAnnotations: {example.com/owner: platform}
commonLabels: {example.com/team: platform}
env: [{name: TZ, value: UTC}]
fullnameOverride: admission
