patches: true
config: {checks: {replicas: warn, limitRange: "off", blockedByPods: deny}}
cluster:
  - {is: Namespace lenient, metadata: {labels: {podfit.io/mode: warn}}}
  - {is: Namespace exempt, metadata: {labels: {podfit.io/mode: "off"}}}
  - {is: LimitRange sizes, spec: {limits: [{type: Pod, min: {cpu: 50m}}]}}
cases:
  - {is: Pod lenient/typo, pod: {nodeSelector: {disk: sdd}}}
  - {is: Pod exempt/typo, pod: {nodeSelector: {disk: sdd}}}
  - {is: Pod tiny, requests: {cpu: 10m}}
  - {is: Pod lonely, near: {kubernetes.io/hostname: cache}}
  - {is: Deployment lonely, near: {kubernetes.io/hostname: cache}}
  - {is: Deployment many, replicas: 9, hostPort: 80}
