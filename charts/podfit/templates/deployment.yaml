{{- include "podfit.checkValues" . -}}
{{- $name := include "podfit.name" . -}}
{{- $host := ternary "[::]" "0.0.0.0" (eq .Values.listenAddress "::") -}}
{{- $selfManaged := eq .Values.tls.mode "selfManaged" -}}
{{- $hasSecretPaths := include "podfit.hasSecretPaths" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  {{- include "podfit.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  # Time for every node to route the Service to a new replica, before an old one stops.
  minReadySeconds: 2
  selector:
    matchLabels:
      {{- include "podfit.selectorLabels" . | nindent 6 }}
  strategy:
    type: RollingUpdate
    {{- if .Values.hostNetwork }}
    # A new pod may have no node on which the port is free.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  template:
    metadata:
      labels:
        {{- include "podfit.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        # podfit would reload the file by itself. Rolling makes a bad configuration fail the
        # upgrade, while the old replicas still serve, instead of some later restart.
        checksum/config: {{ print (toYaml .Values.config) .Values.tls.clientCA | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "podfit.podSettings" . | nindent 6 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      # The delay, then up to 10 seconds of draining.
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 15 }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- $own := dict "matchLabels" (include "podfit.selectorLabels" $ | fromYaml) }}
        {{- range . }}
        - {{ set (deepCopy .) "labelSelector" (default $own .labelSelector) | toYaml | nindent 10 | trim }}
        {{- end }}
      {{- end }}
      containers:
        - name: podfit
          {{- include "podfit.containerSettings" . | nindent 10 }}
          args:
            - serve
            - --listen={{ $host }}:{{ include "podfit.port" . }}
            {{- if .Values.metrics.enabled }}
            - --metrics-listen={{ $host }}:{{ .Values.metrics.port }}
            {{- end }}
            - --config=/etc/podfit/config/config.yaml
            {{- if or $selfManaged $hasSecretPaths }}
            - --webhook-configuration={{ $name }}
            {{- end }}
            {{- if $hasSecretPaths }}
            - --secret-paths
            - --path-lifetime={{ default "5m" .Values.webhook.pathLifetime }}
            {{- end }}
            {{- if $selfManaged }}
            - --tls-secret={{ .Release.Namespace }}/{{ $name }}-ca
            - --tls-lifetime={{ .Values.tls.selfManaged.lifetime }}
            - --tls-ca-lifetime={{ .Values.tls.selfManaged.caLifetime }}
            {{- else }}
            - --tls-cert=/etc/podfit/tls/tls.crt
            - --tls-key=/etc/podfit/tls/tls.key
            {{- end }}
            {{- if .Values.tls.clientCA }}
            - --client-ca=/etc/podfit/config/client-ca.crt
            {{- end }}
            - --shutdown-delay={{ .Values.shutdownDelaySeconds }}
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
          ports:
            - {name: webhook, containerPort: {{ include "podfit.port" . }}, protocol: TCP}
            {{- if .Values.metrics.enabled }}
            - {name: metrics, containerPort: {{ .Values.metrics.port }}, protocol: TCP}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: webhook, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 3
          livenessProbe:
            httpGet: {path: /healthz, port: webhook, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: config, mountPath: /etc/podfit/config, readOnly: true}
            {{- if not $selfManaged }}
            - {name: tls, mountPath: /etc/podfit/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ $name }}
        {{- if not $selfManaged }}
        - name: tls
          secret:
            secretName: {{ default (print $name "-tls") .Values.tls.existingSecret.name | quote }}
        {{- end }}
