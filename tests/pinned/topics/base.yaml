# The cluster of every topic. Nodes have 4 CPUs and 16Gi unless they say otherwise.
- {is: Node a1, metadata: {labels: {topology.kubernetes.io/zone: a, pool: general, disk: ssd, rack: r1, cores: "4"}}}
- {is: Node a2, metadata: {labels: {topology.kubernetes.io/zone: a, pool: general, disk: hdd, rack: r2}}}
- {is: Node b1, metadata: {labels: {topology.kubernetes.io/zone: b, pool: general, disk: ssd, rack: r3}}}
- {is: Node b2, metadata: {labels: {topology.kubernetes.io/zone: b, pool: general, disk: tape}}, spec: {unschedulable: true}}
- is: Node gpu1
  metadata: {labels: {topology.kubernetes.io/zone: c, pool: gpu}}
  spec: {taints: [{key: dedicated, value: gpu, effect: NoSchedule}]}
  status: {allocatable: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "2"}}
- {is: Namespace default}
