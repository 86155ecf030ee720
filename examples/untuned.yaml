# A cluster before podfit: a web tier that states no requests, an API whose autoscaler needs one,
# and a worker that outgrows its memory limit.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: general-a
      labels: {kubernetes.io/hostname: general-a, pool: general}
    status: {allocatable: {cpu: "2", memory: 4Gi, pods: "110"}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop}
    spec:
      replicas: 2
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: app}]}
  - apiVersion: v1
    kind: Pod
    metadata: &web-pod
      name: web-7d4b9-0
      namespace: shop
      labels: {app: web, pod-template-hash: 7d4b9}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9, controller: true}]
    spec: &bare {nodeName: general-a, containers: [{name: app}]}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *web-pod, name: web-7d4b9-1}, spec: *bare}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api, namespace: shop}
    spec:
      replicas: 1
      template:
        metadata: {labels: {app: api}}
        spec: {containers: [{name: app}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: api-5f6c8-0
      namespace: shop
      labels: {app: api, pod-template-hash: 5f6c8}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-5f6c8, controller: true}]
    spec: *bare
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: api, namespace: shop}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
      maxReplicas: 4
      metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: worker, namespace: shop}
    spec:
      replicas: 1
      template:
        metadata: {labels: {app: worker}}
        spec:
          containers: &worker [{name: app, resources: {requests: {cpu: 500m, memory: 256Mi}, limits: {memory: 256Mi}}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: worker-84b7d-0
      namespace: shop
      labels: {app: worker, pod-template-hash: 84b7d}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: worker-84b7d, controller: true}]
    spec: {nodeName: general-a, containers: *worker}
    status:
      phase: Running
      conditions: [{type: Ready, status: "False"}]
      containerStatuses:
        - name: app
          restartCount: 6
          state: {waiting: {reason: CrashLoopBackOff}}
          lastState: {terminated: {reason: OOMKilled, exitCode: 137}}
