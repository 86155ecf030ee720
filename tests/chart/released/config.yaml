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
nodePools:
  - name: gpu
    labels: {pool: gpu}
    requirements:
      - {key: topology.kubernetes.io/zone, operator: In, values: [a, b]}
    taints:
      - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
    allocatable: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "2"}
    maxNodes: 10
