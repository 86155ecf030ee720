cluster:
  - {is: Namespace sized}
  - is: LimitRange sized/sizes
    spec:
      limits:
        - {type: Container, min: {cpu: 100m}, max: {cpu: "2"}, default: {cpu: 500m}, defaultRequest: {cpu: 250m}, maxLimitRequestRatio: {cpu: "4"}}
        - {type: Pod, max: {memory: 4Gi}}
        - {type: PersistentVolumeClaim, min: {storage: 1Gi}, max: {storage: 10Gi}}
  - {is: Namespace ratio}
  - {is: LimitRange ratio/ratio, spec: {limits: [{type: Container, maxLimitRequestRatio: {memory: "2"}}]}}
  - {is: Namespace rivals}
  - {is: LimitRange rivals/low, spec: {limits: [{type: Container, default: {cpu: 500m}}]}}
  - {is: LimitRange rivals/high, spec: {limits: [{type: Container, default: {cpu: "2"}}]}}
cases:
  - {is: Pod sized/fits}
  - {is: Pod sized/max, limits: {cpu: "3", memory: 5Gi}}
  - {is: Pod sized/min, limits: {cpu: 50m}}
  - {is: Pod sized/ratio, requests: {cpu: 100m}, limits: {cpu: "1"}}
  - {is: Pod sized/unstated, metadata: {annotations: {podfit.io/defaults: skip}}}
  - {is: Pod ratio/unstated, metadata: {annotations: {podfit.io/defaults: skip}}}
  - {is: Deployment sized/above-default, requests: {cpu: "1"}}
  - {is: Deployment sized/above-pod, pod: {resources: {limits: {cpu: 300m, memory: 1Gi}}}}
  - {is: Deployment sized/above-total, pod: {resources: {requests: {cpu: 100m}, limits: {cpu: "1", memory: 1Gi}}}}
  - {is: Deployment above-limit, requests: {cpu: "2"}, limits: {cpu: "1"}}
  - {is: Deployment pod-above-limit, pod: {resources: {requests: {cpu: "2"}, limits: {cpu: "1"}}}}
  - {is: PersistentVolumeClaim sized/small, spec: {resources: {requests: {storage: 1Mi}}}}
  - {is: StatefulSet sized/claims, spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: {resources: {requests: {storage: 20Gi}}}}]}}
  - {is: Deployment rivals/some-orders, requests: {cpu: "1"}}
  - {is: Deployment rivals/every-order, requests: {cpu: "3"}}
reviews:
  - {is: Pod sized/resized, subresource: resize, limits: {cpu: "3", memory: 1Gi}, was: {limits: {cpu: "1"}}}
  - {is: Pod sized/resized, subresource: resize, limits: {cpu: "3", memory: 1Gi}, was: {limits: {cpu: "4"}}}
