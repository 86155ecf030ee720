cases:
  - {is: Pod labels, pod: {nodeSelector: {disk: ssd}}, nodeTerms: [[{key: disk, operator: DoesNotExist}]]}
  - {is: Pod range, nodeTerms: [[{key: cores, operator: Gt, values: ["8"]}, {key: cores, operator: Lt, values: ["4"]}]]}
  - {is: Pod empty-term, nodeTerms: [[]]}
  - {is: Pod two-apps, near: {kubernetes.io/hostname: db, topology.kubernetes.io/zone: cache}}
  - {is: Pod same-key, near: {kubernetes.io/hostname: db}, away: {kubernetes.io/hostname: db}}
  - {is: Pod host-in-zone, near: {kubernetes.io/hostname: db}, away: {topology.kubernetes.io/zone: db}}
  - is: Pod no-selector
    pod: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack}]}}}
  - is: Pod namespaces
    pod:
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: rack, labelSelector: {matchLabels: {app: db}}, namespaces: [one]}
            - {topologyKey: disk, labelSelector: {matchLabels: {app: db}}, namespaces: [two]}
reviews:
  - {is: Pod no-integer, nodeTerms: [[{key: cores, operator: Gt, values: [many]}]]}
  - {is: Pod no-value, nodeTerms: [[{key: disk, operator: In, values: []}]]}
