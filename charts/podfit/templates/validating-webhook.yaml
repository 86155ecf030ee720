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
  {{- include "podfit.webhook.test" (list . "validate") | nindent 2 }}
