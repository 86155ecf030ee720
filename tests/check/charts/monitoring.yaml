# Agents for two operating systems, a server with a disk, and a dashboard with a claim.
{apiVersion: v1, kind: ServiceAccount, metadata: {name: exporter}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: dashboards}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: exporter}
spec:
  selector: {matchLabels: {app: exporter}}
  template:
    metadata: {labels: {app: exporter}}
    spec:
      serviceAccountName: exporter
      priorityClassName: system-node-critical
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      volumes: [{name: proc, hostPath: {path: /proc}}]
      containers:
        - name: app
          image: app
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          ports: [{containerPort: 9100}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: exporter-windows}
spec:
  selector: {matchLabels: {app: exporter-windows}}
  template:
    metadata: {labels: {app: exporter-windows}}
    spec:
      serviceAccountName: exporter
      nodeSelector: {kubernetes.io/os: windows}
      containers:
        - name: app
          image: app
          resources: {requests: {cpu: 100m, memory: 256Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dashboard}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app: dashboard}}
  template:
    metadata: {labels: {app: dashboard}}
    spec:
      volumes: [{name: data, persistentVolumeClaim: {claimName: dashboards}}]
      containers:
        - name: app
          image: app
          resources: {requests: {cpu: 100m, memory: 256Mi}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: metrics}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}
  selector: {matchLabels: {app: metrics}}
  template:
    metadata: {labels: {app: metrics}}
    spec:
      containers:
        - name: app
          image: app
          resources: {requests: {cpu: 500m, memory: 256Mi}}
