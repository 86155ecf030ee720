cluster:
  - {is: ConfigMap kube-system/cluster-autoscaler-status}
cases:
  - {is: Pod typo, pod: {nodeSelector: {disk: sdd}}}
  - {is: Pod contradiction, pod: {nodeSelector: {disk: ssd}}, nodeTerms: [[{key: disk, operator: DoesNotExist}]]}
  - {is: Pod assigned, pod: {nodeName: a2, nodeSelector: {disk: ssd}}}
  - {is: Deployment many, replicas: 9, hostPort: 80}
  - {is: Deployment exact, replicas: 2, hostPort: 80, pod: {nodeSelector: {disk: ssd}}}
