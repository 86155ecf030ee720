cluster:
  - {is: Deployment strict, replicas: 2, runsOn: [a1, b1]}
  - {is: PodDisruptionBudget strict, spec: {maxUnavailable: 0}}
  - {is: Deployment twice, replicas: 2, runsOn: [a1, b1]}
  - {is: PodDisruptionBudget twice, spec: {maxUnavailable: 1}}
  - {is: PodDisruptionBudget rival, spec: {maxUnavailable: 1, selector: {matchLabels: {app: twice}}}}
  - {is: Deployment ailing, replicas: 2, runsOn: [a1, b1], unready: 1}
  - {is: PodDisruptionBudget ailing, spec: {minAvailable: 50%}}
  - {is: StatefulSet pinned, replicas: 2, runsOn: [a1, a2], pod: {nodeSelector: {topology.kubernetes.io/zone: a}}}
  - {is: PodDisruptionBudget pinned, spec: {maxUnavailable: 1}}
  - {is: StatefulSet large, replicas: 2, runsOn: [a2, b1], requests: {cpu: "3"}}
  - {is: DaemonSet agent, runsOn: [a1, a2, b1]}
  - {is: Pod bare, pod: {nodeName: a2}, status: {phase: Running}}
  - {is: Namespace lenient, metadata: {labels: {podfit.io/mode: warn}}}
  - {is: Deployment lenient/strict, replicas: 1, runsOn: [a1]}
  - {is: PodDisruptionBudget lenient/strict, spec: {minAvailable: 1}}
cases:
  - {is: Pod new, pod: {nodeSelector: {disk: hdd}}}
checks:
  - --all
  - --all -n lenient
  - --without-nodes topology.kubernetes.io/zone=a
  - --without-nodes disk=hdd -f release.yaml
