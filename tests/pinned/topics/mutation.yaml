patches: true
cluster:
  - {is: Namespace ranged}
  - {is: LimitRange ranged/sizes, spec: {limits: [{type: Container, min: {memory: 256Mi}, default: {cpu: 500m}}]}}
  - {is: Namespace limited}
  - {is: ResourceQuota limited/limits, spec: {hard: {limits.cpu: "4", limits.memory: 4Gi}}}
cases:
  - {is: Pod bare}
  - {is: Pod guaranteed, limits: {cpu: "1", memory: 1Gi}}
  - {is: Pod best-effort, metadata: {annotations: {podfit.io/defaults: skip}}}
  - {is: Pod tolerant, pod: {tolerations: [{operator: Exists}]}}
  - {is: Pod sidecar, pod: {initContainers: [{name: proxy, image: proxy, restartPolicy: Always}]}}
  - {is: Pod pod-level, pod: {resources: {requests: {cpu: "1"}}}}
  - {is: Pod ranged/bare}
  - {is: Pod limited/bare}
  - {is: Deployment limited/web, replicas: 2}
