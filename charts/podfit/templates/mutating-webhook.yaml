apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "podfit.webhook.metadata" . | nindent 2 }}
webhooks:
  - name: mutate.podfit.io
    {{- include "podfit.webhook.call" (list . "mutate") | nindent 4 }}
    # Sidecars that a later webhook injects get their defaults too.
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], scope: Namespaced, operations: [CREATE], resources: [pods]}
    {{- include "podfit.webhook.scope" . | nindent 4 }}
  # kubectl apply and replace send a pod without what podfit added, which Kubernetes would refuse.
  - name: restore.podfit.io
    {{- include "podfit.webhook.call" (list . "mutate") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], scope: Namespaced, operations: [UPDATE], resources: [pods, pods/resize]}
    # An update that needs nothing from podfit must not depend on it.
    {{- $open := deepCopy .Values }}
    {{- $_ := set $open.webhook "failurePolicy" "Ignore" }}
    {{- include "podfit.webhook.scope" (dict "Values" $open "Release" .Release) | nindent 4 }}
      - name: changes-what-podfit-added
        expression: >-
          has(oldObject.metadata.annotations) && 'podfit.io/injected' in oldObject.metadata.annotations &&
          (object.spec.containers != oldObject.spec.containers ||
          (has(object.spec.initContainers) ? object.spec.initContainers : []) !=
          (has(oldObject.spec.initContainers) ? oldObject.spec.initContainers : []) ||
          (has(object.spec.tolerations) ? object.spec.tolerations : []) !=
          (has(oldObject.spec.tolerations) ? oldObject.spec.tolerations : []))
  {{- include "podfit.webhook.test" (list . "mutate") | nindent 2 }}
