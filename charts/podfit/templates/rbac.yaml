{{- define "podfit.grant" -}}
{{- $root := first . -}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 1 }}, name: {{ last . }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "podfit.name" $root }}, namespace: {{ $root.Release.Namespace | quote }}}
{{- end }}
{{- $name := include "podfit.name" . -}}
{{- $selfManaged := eq .Values.tls.mode "selfManaged" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "podfit.labels" . | nindent 4 }}
rules:
  {{- .Files.Get "files/read-rules.yaml" | trim | nindent 2 }}
  {{- if .Values.config.events }}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- end }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get{{ if or $selfManaged (include "podfit.hasSecretPaths" .) }}, list, watch, patch{{ end }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "podfit.labels" . | nindent 4 }}
{{ include "podfit.grant" (list . "ClusterRole" $name) }}
{{- if $selfManaged }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-ca
  {{- include "podfit.metadata" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-ca], verbs: [get, list, watch, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-ca
  {{- include "podfit.metadata" . | nindent 2 }}
{{ include "podfit.grant" (list . "Role" (print $name "-ca")) }}
{{- end }}
