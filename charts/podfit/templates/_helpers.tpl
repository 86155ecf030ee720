{{/* The name of the release's objects. It leaves room for a suffix. */}}
{{- define "podfit.name" -}}
{{- $name := ternary .Release.Name (printf "%s-podfit" .Release.Name) (contains "podfit" .Release.Name) -}}
{{- default $name .Values.fullnameOverride | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "podfit.selectorLabels" -}}
app.kubernetes.io/name: podfit
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "podfit.labels" -}}
{{ include "podfit.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- with .Values.commonLabels }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The namespace and labels of a namespaced object. Labels come last, so that more can follow. */}}
{{- define "podfit.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "podfit.labels" . | nindent 2 }}
{{- end }}

{{- define "podfit.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ default $.Chart.AppVersion .tag }}{{ end }}
{{- end }}
{{- end }}

{{- define "podfit.port" -}}
{{ if .Values.hostNetwork }}{{ .Values.hostNetworkPort }}{{ else }}{{ .Values.port }}{{ end }}
{{- end }}

{{/* Not empty unless a client certificate already shows who calls. */}}
{{- define "podfit.hasSecretPaths" -}}
{{ if not .Values.tls.clientCA }}true{{ end }}
{{- end }}

{{/* What the server's pods and the test's pod have in common. */}}
{{- define "podfit.podSettings" -}}
serviceAccountName: {{ include "podfit.name" . }}
enableServiceLinks: false
{{- $settings := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
{{- range $field, $value := set $settings "securityContext" .Values.podSecurityContext }}
{{- if $value }}
{{ toYaml (dict $field $value) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "podfit.containerSettings" -}}
image: {{ include "podfit.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- range $field, $value := pick .Values "env" "resources" "securityContext" }}
{{- if $value }}
{{ toYaml (dict $field $value) }}
{{- end }}
{{- end }}
{{- end }}

{{/* The seconds in a lifetime such as 24h. */}}
{{- define "podfit.seconds" -}}
{{ mul (trimAll "smh" .) (get (dict "s" 1 "m" 60 "h" 3600) (trunc -1 .)) }}
{{- end }}

{{/* Stops on values that are each valid, but do not work together. */}}
{{- define "podfit.checkValues" -}}
{{- with .Values }}
{{- if and (eq .webhook.failurePolicy "Fail") (lt (int .replicaCount) 2) }}
{{- fail "webhook.failurePolicy=Fail needs replicaCount of 2 or more: with fewer, one restart blocks every new pod" }}
{{- end }}
{{- if and .metrics.enabled (eq (toString .metrics.port) (include "podfit.port" $)) }}
{{- fail "metrics.port is also the webhook's port" }}
{{- end }}
{{- if and (not .metrics.enabled) (or .metrics.serviceMonitor.enabled .metrics.alerts.enabled) }}
{{- fail "metrics.serviceMonitor and metrics.alerts need metrics.enabled=true" }}
{{- end }}
{{- if eq .tls.mode "existingSecret" }}
{{- if not .tls.existingSecret.name }}
{{- fail "tls.mode=existingSecret needs tls.existingSecret.name" }}
{{- end }}
{{- if not (or .tls.existingSecret.caBundle .webhook.annotations) }}
{{- fail "tls.mode=existingSecret needs its CA: add --set-file tls.existingSecret.caBundle=ca.crt, or an injector's annotation in webhook.annotations" }}
{{- end }}
{{- else if .tls.existingSecret.name }}
{{- fail "tls.existingSecret.name is used only with tls.mode=existingSecret" }}
{{- end }}
{{- end }}
{{- end }}
