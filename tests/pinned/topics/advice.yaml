cluster:
  - {is: PodDisruptionBudget guarded, spec: {minAvailable: 2}}
cases:
  - is: Pod preferred-value
    pod: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: disk, operator: In, values: [sdd]}]}}]}}}
  - is: Pod preferred-key
    pod: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: dsik, operator: Exists}]}}]}}}
  - is: Pod preferred-pods
    pod: {affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: racks, labelSelector: {}}}]}}}
  - {is: Pod away-key, away: {hostname: db}}
  - {is: Pod soft-key, spread: [{topologyKey: tenant, whenUnsatisfiable: ScheduleAnyway}]}
  - {is: Pod no-selector, spread: [{topologyKey: rack, labelSelector: null}]}
  - {is: Pod other-selector, spread: [{topologyKey: rack, labelSelector: {matchLabels: {app: nobody}}}]}
  - {is: Deployment guarded, replicas: 2}
  - {is: Deployment parked, replicas: 0, pod: {nodeSelector: {disk: sdd}}}
reviews:
  - is: Pod preferred-integer
    pod: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: cores, operator: Gt, values: [many]}]}}]}}}
