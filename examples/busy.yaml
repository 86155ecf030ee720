# A cluster that is due for maintenance: six nodes in two pools and three zones, a spread web tier
# and an API with autoscalers, a ledger under a strict budget, and Kafka on the data nodes.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: general-a
      labels: {kubernetes.io/hostname: general-a, topology.kubernetes.io/zone: a, pool: general}
    status: &general {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata:
      name: general-b
      labels: {kubernetes.io/hostname: general-b, topology.kubernetes.io/zone: b, pool: general}
    status: *general
  - apiVersion: v1
    kind: Node
    metadata:
      name: general-c
      labels: {kubernetes.io/hostname: general-c, topology.kubernetes.io/zone: c, pool: general}
    status: *general
  - apiVersion: v1
    kind: Node
    metadata:
      name: data-a
      labels: {kubernetes.io/hostname: data-a, topology.kubernetes.io/zone: a, pool: data}
    status: &data {allocatable: {cpu: "8", memory: 32Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata:
      name: data-b
      labels: {kubernetes.io/hostname: data-b, topology.kubernetes.io/zone: b, pool: data}
    status: *data
  - apiVersion: v1
    kind: Node
    metadata:
      name: data-c
      labels: {kubernetes.io/hostname: data-c, topology.kubernetes.io/zone: c, pool: data}
    status: *data
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: team, namespace: shop}
    spec: {hard: {requests.cpu: "24"}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop}
    spec:
      replicas: 3
      template:
        metadata: {labels: {app: web}}
        spec: &web
          nodeSelector: {pool: general}
          containers: [{name: app, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
          topologySpreadConstraints:
            - {maxSkew: 2, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
  - apiVersion: v1
    kind: Pod
    metadata: &web-pod
      name: web-7d4b9-0
      namespace: shop
      labels: {app: web, pod-template-hash: 7d4b9}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9, controller: true}]
    spec: {<<: *web, nodeName: general-a}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *web-pod, name: web-7d4b9-1}, spec: {<<: *web, nodeName: general-b}}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *web-pod, name: web-7d4b9-2}, spec: {<<: *web, nodeName: general-c}}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web, namespace: shop}
    spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 2, maxReplicas: 9}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api, namespace: shop}
    spec:
      replicas: 2
      template:
        metadata: {labels: {app: api}}
        spec: &api
          nodeSelector: {pool: general}
          containers: [{name: app, resources: {requests: {cpu: "1", memory: 2Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata: &api-pod
      name: api-7d4b9-0
      namespace: shop
      labels: {app: api, pod-template-hash: 7d4b9}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-7d4b9, controller: true}]
    spec: {<<: *api, nodeName: general-a}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *api-pod, name: api-7d4b9-1}, spec: {<<: *api, nodeName: general-c}}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: api, namespace: shop}
    spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}, minReplicas: 2, maxReplicas: 8}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: ledger, namespace: shop}
    spec:
      replicas: 1
      template:
        metadata: {labels: {app: ledger}}
        spec: &ledger
          nodeSelector: {pool: general}
          containers: [{name: app, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata: &ledger-pod
      name: ledger-7d4b9-0
      namespace: shop
      labels: {app: ledger, pod-template-hash: 7d4b9}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: ledger-7d4b9, controller: true}]
    spec: {<<: *ledger, nodeName: general-b}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: ledger, namespace: shop}
    spec: {minAvailable: 1, selector: {matchLabels: {app: ledger}}}

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: kafka, namespace: shop}
    spec:
      replicas: 3
      template:
        metadata: {labels: {app: kafka}}
        spec: &kafka
          nodeSelector: {pool: data}
          containers: [{name: app, resources: {requests: {cpu: 4250m, memory: 12Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata: &kafka-pod
      name: kafka-0
      namespace: shop
      labels: {app: kafka}
      ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: kafka, controller: true}]
    spec: {<<: *kafka, nodeName: data-a}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *kafka-pod, name: kafka-1}, spec: {<<: *kafka, nodeName: data-b}}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *kafka-pod, name: kafka-2}, spec: {<<: *kafka, nodeName: data-c}}
