cluster:
  - {is: Node evicting, spec: {taints: [{key: retired, effect: NoExecute}]}}
  - {is: Node down, spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}}
  - {is: StatefulSet tenant, replicas: 1, runsOn: [a2], hostPort: 80, requests: {cpu: "3"}}
  - {is: Pod pending, pod: {nodeSelector: {disk: ssd}}, status: {phase: Pending}}
cases:
  - {is: Pod fits, pod: {nodeName: a1}}
  - {is: Pod label, pod: {nodeName: a2, nodeSelector: {disk: ssd}}}
  - {is: Pod no-label, pod: {nodeName: a2, nodeSelector: {tenant: blue}}}
  - {is: Pod affinity, pod: {nodeName: a2}, nodeTerms: [[{key: disk, operator: In, values: [ssd]}]]}
  - {is: Pod os, pod: {nodeName: a1, os: {name: windows}}}
  - {is: Pod taint, pod: {nodeName: evicting}}
  - {is: Pod passing-taint, pod: {nodeName: down}}
  - {is: Pod size, pod: {nodeName: a1}, requests: {memory: 100Gi}}
  - {is: Pod full, pod: {nodeName: a2}, requests: {cpu: "2"}}
  - {is: Pod port, pod: {nodeName: a2}, hostPort: 80}
  - {is: Pod unregistered, pod: {nodeName: z9}}
  - {is: Deployment many, replicas: 3, pod: {nodeName: a1}, requests: {cpu: "2"}}
reviews:
  - {is: Pod pending, subresource: binding, target: a1}
  - {is: Pod pending, subresource: binding, target: a2}
  - {is: Pod pending, subresource: binding, target: a2, by: "system:kube-scheduler"}
  - {is: Pod unseen, subresource: binding, target: a2}
