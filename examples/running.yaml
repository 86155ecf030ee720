# A cluster at work, as `podfit snapshot` would save it: two nodes in the pool `old` and one in
# `main`, a database on a local disk, and a Deployment whose third replica has no room.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: old-1
      labels: {kubernetes.io/hostname: old-1, topology.kubernetes.io/zone: a, pool: old}
    status: &size {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata:
      name: old-2
      labels: {kubernetes.io/hostname: old-2, topology.kubernetes.io/zone: b, pool: old}
    status: *size
  - apiVersion: v1
    kind: Node
    metadata:
      name: main-1
      labels: {kubernetes.io/hostname: main-1, topology.kubernetes.io/zone: c, pool: main}
    status: *size

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop}
    spec:
      replicas: 3
      strategy: {rollingUpdate: {maxUnavailable: 1}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: &web [{name: app, resources: {requests: {cpu: 2500m, memory: 1Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata: &web-pod
      name: web-6c9d7-4xk2p
      namespace: shop
      labels: {app: web, pod-template-hash: 6c9d7}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-6c9d7, controller: true}]
    spec: {nodeName: old-2, containers: *web}
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata: {<<: *web-pod, name: web-6c9d7-9fjw7}
    spec: {nodeName: main-1, containers: *web}
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata: {<<: *web-pod, name: web-6c9d7-tq8vn}
    spec: {containers: *web}
    status: {phase: Pending}

  - apiVersion: v1
    kind: Pod
    metadata:
      name: db-0
      namespace: shop
      ownerReferences: [{apiVersion: example.com/v1, kind: Database, name: db, controller: true}]
    spec:
      nodeName: old-1
      containers: [{name: db, resources: {requests: {cpu: "2", memory: 8Gi}}}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]
    status: {phase: Running}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data-db-0, namespace: shop}
    spec: {volumeName: disk-1, accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Gi}}}
    status: {phase: Bound}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: disk-1}
    spec:
      nodeAffinity:
        required:
          nodeSelectorTerms:
            - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [old-1]}]
