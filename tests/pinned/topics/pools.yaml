config:
  nodePools:
    - name: large
      labels: {pool: large}
      requirements: [{key: topology.kubernetes.io/zone, operator: In, values: [a, d]}]
      taints: [{key: size, value: large, effect: NoSchedule}]
      allocatable: {cpu: "32", memory: 128Gi}
      maxNodes: 2
cluster:
  - is: NodePool spot
    spec: {template: {metadata: {labels: {pool: spot, disk: tape}}, spec: {requirements: [{key: karpenter.k8s.aws/instance-cpu, operator: Lt, values: ["9"]}]}}}
  - is: NodePool capped
    spec: {limits: {cpu: "8"}, template: {metadata: {labels: {pool: capped}}, spec: {taints: [{key: capped, effect: NoSchedule}]}}}
    status: {resources: {cpu: "8"}}
cases:
  - {is: Pod spot, pod: {nodeSelector: {pool: spot}}}
  - {is: Pod cordon, pod: {nodeSelector: {disk: tape}}}
  - {is: Pod capped, pod: {nodeSelector: {pool: capped}, tolerations: [{operator: Exists}]}}
  - {is: Pod taint, pod: {nodeSelector: {pool: large}}}
  - {is: Pod typo, pod: {nodeSelector: {pool: spto}}}
  - {is: Pod typo-and-taint, pod: {nodeSelector: {pool: larg}}}
  - {is: Pod size, requests: {cpu: "64"}, pod: {nodeSelector: {pool: large}, tolerations: [{operator: Exists}]}}
  - {is: Pod device, limits: {example.com/fpga: "1"}, pod: {nodeSelector: {pool: large}, tolerations: [{operator: Exists}]}}
  - {is: Pod zone, pod: {nodeSelector: {pool: large, topology.kubernetes.io/zone: e}, tolerations: [{operator: Exists}]}}
  - {is: Pod label, pod: {nodeSelector: {pool: spot, tenant: blue}}}
  - {is: Pod hostname, pod: {nodeSelector: {pool: spot, kubernetes.io/hostname: z9}}}
  - {is: StatefulSet hosts, replicas: 9, away: {kubernetes.io/hostname: hosts}}
  - {is: StatefulSet bounded, replicas: 3, hostPort: 80, pod: {nodeSelector: {pool: large}, tolerations: [{operator: Exists}]}}
