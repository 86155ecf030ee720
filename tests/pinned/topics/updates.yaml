cluster:
  - {is: Deployment web, replicas: 2, runsOn: [a1, b1], pod: {nodeSelector: {disk: ssd}}, hostPort: 80}
  - {is: Deployment broken, replicas: 2, runsOn: [], pod: {nodeSelector: {disk: sdd}}}
  - {is: Deployment stranded, replicas: 1, runsOn: [a1], pod: {nodeSelector: {disk: sdd}}}
  - {is: StatefulSet db, replicas: 2, runsOn: [a1, b1], pod: {nodeSelector: {disk: ssd}}, hostPort: 81}
  - {is: StatefulSet shrunk, replicas: 1, runsOn: [a2], requests: {cpu: "1"}}
  - {is: Pod bare, pod: {nodeName: a1}, status: {phase: Running}}
cases:
  - {is: Deployment web, replicas: 3}
  - {is: Deployment broken, pod: {hostname: v2}}
  - {is: Deployment stranded, metadata: {labels: {team: blue}}}
  - {is: StatefulSet db, replicas: 3, pod: {hostname: v2}, spec: {updateStrategy: {type: OnDelete}}}
reviews:
  - {is: Deployment broken, replicas: 1}
  - {is: Deployment broken, replicas: 3}
  - {is: Deployment broken, replicas: 0}
  - {is: Deployment broken, create: true}
  - {is: Deployment broken, was: {pod: {nodeSelector: {disk: ssd}}}}
  - {is: Deployment web, pod: {nodeSelector: {disk: sdd}}}
  - {is: Deployment web, pod: {nodeSelector: {disk: sdd}}, spec: {paused: true}}
  - {is: Deployment web, replicas: 3, metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}}
  - {is: Deployment web, replicas: 3, metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Shop, name: shop, controller: true}]}}
  - {is: Deployment web, replicas: 3, request: {dryRun: true, options: {fieldManager: kustomize-controller}}}
  - {is: Deployment web, replicas: 3, subresource: scale}
  - {is: Deployment web, replicas: 1, subresource: scale}
  - {is: Deployment web, replicas: 3, subresource: scale, by: "system:serviceaccount:kube-system:horizontal-pod-autoscaler"}
  - {is: Deployment unseen, replicas: 3, subresource: scale, was: {replicas: 1}}
  - {is: StatefulSet db, pod: {nodeSelector: {disk: sdd}}, was: {pod: {nodeSelector: {disk: ssd}}, status: {currentRevision: a, updateRevision: b}}}
  - {is: StatefulSet shrunk, replicas: 8, requests: {cpu: "3"}, was: {replicas: 1}}
  - {is: StatefulSet defaulted, replicas: 200}
  - is: Pod db-2
    pod: {nodeSelector: {disk: sdd}}
    metadata: {ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]}
  - is: Pod agent-x
    pod: {nodeSelector: {disk: sdd}}
    metadata: {ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, controller: true}]}
  - is: ReplicaSet web-r2
    pod: {nodeSelector: {disk: sdd}}
    metadata: {ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]}
checks: [--all]
