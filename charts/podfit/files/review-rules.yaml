# What podfit judges. A test holds this to the list of kinds in src/kinds.
- apiGroups: [""]
  apiVersions: [v1]
  scope: Namespaced
  operations: [CREATE]
  resources: [pods, pods/binding, bindings]
- apiGroups: [""]
  apiVersions: [v1]
  scope: Namespaced
  operations: [CREATE, UPDATE]
  resources: [persistentvolumeclaims, services, replicationcontrollers]
- apiGroups: [""]
  apiVersions: [v1]
  scope: Namespaced
  operations: [UPDATE]
  resources: [pods/resize, replicationcontrollers/scale]
- apiGroups: [apps]
  apiVersions: [v1]
  scope: Namespaced
  operations: [CREATE, UPDATE]
  resources: [deployments, statefulsets, replicasets, daemonsets]
- apiGroups: [apps]
  apiVersions: [v1]
  scope: Namespaced
  operations: [UPDATE]
  resources: [deployments/scale, statefulsets/scale, replicasets/scale]
- apiGroups: [batch]
  apiVersions: [v1]
  scope: Namespaced
  operations: [CREATE, UPDATE]
  resources: [jobs, cronjobs]
- apiGroups: [autoscaling]
  apiVersions: [v2]
  scope: Namespaced
  operations: [CREATE, UPDATE]
  resources: [horizontalpodautoscalers]
- apiGroups: [keda.sh]
  apiVersions: ["*"]
  scope: Namespaced
  operations: [CREATE, UPDATE]
  resources: [scaledobjects, scaledjobs]
- apiGroups: [argoproj.io]
  apiVersions: ["*"]
  scope: Namespaced
  operations: [CREATE, UPDATE]
  resources: [rollouts]
- apiGroups: [jobset.x-k8s.io]
  apiVersions: ["*"]
  scope: Namespaced
  operations: [CREATE, UPDATE]
  resources: [jobsets]
- apiGroups: [leaderworkerset.x-k8s.io]
  apiVersions: ["*"]
  scope: Namespaced
  operations: [CREATE, UPDATE]
  resources: [leaderworkersets]
- apiGroups: [ray.io]
  apiVersions: ["*"]
  scope: Namespaced
  operations: [CREATE, UPDATE]
  resources: [rayclusters, rayjobs, rayservices]
- apiGroups: [kubeflow.org]
  apiVersions: ["*"]
  scope: Namespaced
  operations: [CREATE, UPDATE]
  resources: [pytorchjobs, mpijobs]
- apiGroups: [apps.kruise.io]
  apiVersions: ["*"]
  scope: Namespaced
  operations: [CREATE, UPDATE]
  resources: [clonesets]
