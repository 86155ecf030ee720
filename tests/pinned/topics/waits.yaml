cluster:
  - {is: Node starting, metadata: {labels: {pool: new}}, spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]}}
  - {is: Node small, metadata: {labels: {pool: small}}, status: {allocatable: {pods: "1", example.com/fpga: "0"}}}
  - {is: StatefulSet db, replicas: 2, runsOn: [a1, b1], hostPort: 80, requests: {cpu: "3"}, away: {kubernetes.io/hostname: noisy}}
  - {is: StatefulSet filler, replicas: 1, runsOn: [small]}
  - {is: PersistentVolumeClaim data, spec: {volumeName: disk-b, resources: {requests: {storage: 1Gi}}}, status: {phase: Bound}}
  - is: PersistentVolume disk-b
    spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]}]}}}
cases:
  - {is: Pod cordon, pod: {nodeSelector: {disk: tape}}}
  - {is: Pod starting, pod: {nodeSelector: {pool: new}}}
  - {is: Pod slots, pod: {nodeSelector: {pool: small}}}
  - {is: Pod device, limits: {example.com/fpga: "1"}}
  - {is: Pod full, pod: {nodeSelector: {disk: ssd}}, requests: {cpu: "2"}}
  - {is: Pod port, pod: {nodeSelector: {disk: ssd}}, hostPort: 80}
  - {is: Pod lonely, near: {kubernetes.io/hostname: cache}}
  - {is: Pod shy, pod: {nodeSelector: {disk: ssd}}, away: {kubernetes.io/hostname: db}}
  - {is: Pod noisy, pod: {nodeSelector: {disk: ssd}}}
  - {is: Pod skewed, metadata: {labels: {app: db}}, spread: [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: db}}}]}
  - {is: Pod no-claim, pod: {volumes: [{name: v, persistentVolumeClaim: {claimName: absent}}]}}
  - {is: Pod far-volume, pod: {nodeSelector: {disk: hdd}, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}
  - {is: StatefulSet room, replicas: 3, requests: {cpu: "2"}}
  - {is: StatefulSet ports, replicas: 3, hostPort: 80}
  - {is: StatefulSet hosts, replicas: 4, pod: {nodeSelector: {pool: general}}, away: {kubernetes.io/hostname: hosts}}
  - {is: StatefulSet noisy, replicas: 2, away: {rack: noisy}}
  - {is: StatefulSet uneven, replicas: 6, pod: {nodeSelector: {pool: general}}, spread: [{topologyKey: kubernetes.io/hostname}]}
  - {is: StatefulSet zones, replicas: 2, pod: {nodeSelector: {pool: general}}, away: {disk: zones}, nodeTerms: [[{key: disk, operator: In, values: [hdd, tape]}]]}
