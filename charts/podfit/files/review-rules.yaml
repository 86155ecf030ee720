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
