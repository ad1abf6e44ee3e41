{{- $selector := include "faultgate.selector" (list . "gateway") }}
{{- with .Values.monitoring }}
{{- if and $.Values.gateway.enabled .serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "faultgate.monitoringMetadata" (list $ "") | nindent 2 }}
spec:
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  endpoints:
    - {port: ops, interval: {{ .interval }}}
{{- end }}
{{- if and $.Values.gateway.enabled .podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "faultgate.monitoringMetadata" (list $ "") | nindent 2 }}
spec:
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  podMetricsEndpoints:
    - {port: ops, interval: {{ .interval }}}
{{- end }}
{{- if .sidecarMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "faultgate.monitoringMetadata" (list $ "-sidecars") | nindent 2 }}
spec:
  # The port's name does the selecting, so applications need no label.
  selector: {}
  namespaceSelector:
    {{- with .sidecarMonitor.namespaces }}
    matchNames: {{ toJson . }}
    {{- else }}
    any: true
    {{- end }}
  podMetricsEndpoints:
    - {port: faultgate-ops, interval: {{ .interval }}}
{{- end }}
{{- end }}
