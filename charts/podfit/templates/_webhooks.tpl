{{/* The parts that the mutating and the validating configuration share. */}}

{{- define "podfit.webhook.metadata" -}}
name: {{ include "podfit.name" . }}
labels:
  {{- include "podfit.labels" . | nindent 2 }}
{{- $annotations := deepCopy (default dict .Values.webhook.annotations) }}
{{- if eq .Values.tls.mode "certManager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace (include "podfit.name" .)) }}
{{- end }}
{{- /* Without this, AKS rewrites namespaceSelector, and the next server-side apply conflicts. */}}
{{- $_ := set $annotations "admissions.enforcer/disabled" "true" }}
annotations:
  {{- toYaml $annotations | nindent 2 }}
{{- end }}

{{/*
Not empty if the installed webhooks use the plain path. Takes (list $ path).
Their replicas may know no other, so an upgrade leaves it, and podfit replaces it once they are gone.
*/}}
{{- define "podfit.webhook.isAtPlainPath" -}}
{{- $path := last . }}
{{- $kind := get (dict "mutate" "Mutating" "validate" "Validating") $path | printf "%sWebhookConfiguration" }}
{{- range (lookup "admissionregistration.k8s.io/v1" $kind "" (include "podfit.name" (first .))).webhooks }}
{{- if eq (dig "clientConfig" "service" "path" "" .) (print "/" $path) }}true{{ end }}
{{- end }}
{{- end }}

{{/*
How the API server calls podfit. Takes (list $ path).
path and caBundle are left out when they are written at run time, so that Helm never claims them.
*/}}
{{- define "podfit.webhook.call" -}}
{{- $path := last . }}
{{- with first . -}}
admissionReviewVersions: [v1]
sideEffects: {{ if .Values.config.events }}NoneOnDryRun{{ else }}None{{ end }}
matchPolicy: Equivalent
timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
clientConfig:
  service:
    name: {{ include "podfit.name" . }}
    namespace: {{ .Release.Namespace | quote }}
    {{- if or (not (include "podfit.hasSecretPaths" .)) .Values.webhook.upgradeFromPlainPaths (include "podfit.webhook.isAtPlainPath" (list . $path)) }}
    path: /{{ $path }}
    {{- end }}
    port: 443
  {{- if and (eq .Values.tls.mode "existingSecret") .Values.tls.existingSecret.caBundle }}
  caBundle: {{ b64enc .Values.tls.existingSecret.caBundle }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Which requests are sent. matchConditions come last, so that more can follow. */}}
{{- define "podfit.webhook.scope" -}}
{{- $selector := default dict .Values.webhook.namespaceSelector -}}
failurePolicy: {{ .Values.webhook.failurePolicy }}
namespaceSelector:
  {{- with $selector.matchLabels }}
  matchLabels:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  matchExpressions:
    # The cluster and podfit itself must be able to recover while podfit is down.
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ concat (list "kube-system" .Release.Namespace) (default list .Values.webhook.excludedNamespaces) | uniq | toJson }}
    - key: podfit.io/mode
      operator: NotIn
      values: ["off"]
    {{- with $selector.matchExpressions }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
matchConditions:
  {{- with .Values.webhook.matchConditions }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  - name: not-a-mirror-pod
    expression: >-
      !(request.kind.kind == 'Pod' && has(object.metadata.annotations) &&
      'kubernetes.io/config.mirror' in object.metadata.annotations)
  {{- if eq .Values.webhook.failurePolicy "Fail" }}
  # podfit may need the network plugin's pods to come back, wherever that is installed.
  - name: not-a-critical-pod
    expression: >-
      !(request.kind.kind == 'Pod' && has(object.spec.priorityClassName) &&
      object.spec.priorityClassName in ['system-node-critical', 'system-cluster-critical'])
  {{- end }}
{{- end }}

{{/*
A second webhook for the pod of `helm test` alone. Takes (list $ path).
It fails closed, so that pod can be created only if the API server reaches and trusts podfit.
*/}}
{{- define "podfit.webhook.test" -}}
- name: test.{{ last . }}.podfit.io
  {{- include "podfit.webhook.call" . | nindent 2 }}
  failurePolicy: Fail
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: {{ (first .).Release.Namespace | quote }}
  objectSelector:
    matchLabels:
      podfit.io/test: {{ include "podfit.name" (first .) }}
  rules:
    - {apiGroups: [""], apiVersions: [v1], scope: Namespaced, operations: [CREATE], resources: [pods]}
{{- end }}
