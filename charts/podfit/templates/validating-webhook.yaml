apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "podfit.webhook.metadata" . | nindent 2 }}
webhooks:
  - name: validate.podfit.io
    {{- include "podfit.webhook.call" (list . "validate") | nindent 4 }}
    rules:
      {{- .Files.Get "files/review-rules.yaml" | trim | nindent 6 }}
      {{- range (default dict .Values.config).workloadKinds }}
      - apiGroups: [{{ .group | quote }}]
        apiVersions: ["*"]
        scope: Namespaced
        operations: [CREATE, UPDATE]
        resources: [{{ required "each entry of config.workloadKinds needs its plural" .plural | quote }}]
      {{- end }}
    {{- include "podfit.webhook.scope" . | nindent 4 }}
      # Scheduling must never wait for podfit.
      - name: not-a-schedulers-binding
        expression: >-
          !(request.kind.kind == 'Binding' && request.userInfo.username.contains('scheduler'))
      - name: not-being-deleted
        expression: >-
          !has(object.metadata.deletionTimestamp)
      - name: not-judged-through-its-owner
        expression: >-
          !(has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner,
          has(owner.controller) && owner.controller &&
          (request.kind.kind == 'ReplicaSet' && owner.kind == 'Deployment' && owner.apiVersion.startsWith('apps/') ||
          request.kind.kind == 'Job' && owner.kind == 'CronJob' && owner.apiVersion.startsWith('batch/'))))
  # It only warns, so it must never be what stops an admin, whatever webhook.failurePolicy says.
  - name: guard.podfit.io
    {{- include "podfit.webhook.call" (list . "validate") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], scope: Cluster, operations: [UPDATE], resources: [nodes]}
      - {apiGroups: [""], apiVersions: [v1], scope: Namespaced, operations: [CREATE, UPDATE], resources: [resourcequotas]}
      - {apiGroups: [""], apiVersions: [v1], scope: Namespaced, operations: [CREATE, UPDATE, DELETE], resources: [limitranges]}
      - {apiGroups: [policy], apiVersions: [v1], scope: Namespaced, operations: [CREATE, UPDATE], resources: [poddisruptionbudgets]}
    {{- $open := deepCopy .Values }}
    {{- $_ := set $open.webhook "failurePolicy" "Ignore" }}
    {{- include "podfit.webhook.scope" (dict "Values" $open "Release" .Release) | nindent 4 }}
      # Kubelets, Kubernetes' own controllers and autoscalers write often, and read no warning.
      - name: not-written-by-the-cluster
        expression: >-
          !(request.userInfo.username.startsWith('system:node:') ||
          (request.kind.kind == 'Node' || request.operation == 'DELETE') &&
          request.userInfo.username.startsWith('system:serviceaccount:kube-system:') ||
          request.userInfo.username.matches('^(system|eks):.*(controller-manager|node-manager|autoscaler|karpenter)'))
      # Cordons and conditions pass by themselves.
      - name: changes-labels-or-lasting-taints
        expression: >-
          request.kind.kind != 'Node' ||
          (has(object.metadata.labels) ? object.metadata.labels : {}) !=
          (has(oldObject.metadata.labels) ? oldObject.metadata.labels : {}) ||
          (has(object.spec.taints) ? object.spec.taints : []).filter(taint,
          !taint.key.startsWith('node.kubernetes.io/') && !taint.key.startsWith('node.cloudprovider.kubernetes.io/')) !=
          (has(oldObject.spec.taints) ? oldObject.spec.taints : []).filter(taint,
          !taint.key.startsWith('node.kubernetes.io/') && !taint.key.startsWith('node.cloudprovider.kubernetes.io/'))
  {{- include "podfit.webhook.test" (list . "validate") | nindent 2 }}
