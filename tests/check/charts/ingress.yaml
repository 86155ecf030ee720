# A controller in a namespace of its own, under the restricted Pod Security level.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {namespace: edge, name: controller}
spec: {minAvailable: 1, selector: {matchLabels: {app: controller}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: edge, name: controller}}
---
apiVersion: v1
kind: Service
metadata: {namespace: edge, name: controller}
spec: {type: LoadBalancer, selector: {app: controller}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {namespace: edge, name: admission}
spec: {type: ClusterIP, selector: {app: admission}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: edge, name: controller}
spec:
  strategy: {rollingUpdate: {maxUnavailable: 1}}
  selector: {matchLabels: {app: controller}}
  template:
    metadata: {labels: {app: controller}}
    spec:
      serviceAccountName: controller
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: controller}}}
      containers:
        - name: app
          image: app
          resources: {requests: {cpu: 100m, memory: 256Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {namespace: edge, name: controller}
spec:
  minReplicas: 2
  maxReplicas: 3
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: controller}
---
apiVersion: batch/v1
kind: Job
metadata: {namespace: edge, name: certificate, annotations: {helm.sh/hook: pre-install}}
spec:
  template:
    metadata: {labels: {app: certificate}}
    spec:
      restartPolicy: OnFailure
      serviceAccountName: controller
      containers:
        - name: app
          image: app
          resources: {requests: {cpu: 50m, memory: 256Mi}}
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Namespace
metadata: {name: edge, labels: {pod-security.kubernetes.io/enforce: restricted}}
