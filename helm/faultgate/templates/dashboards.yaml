{{- if .Values.monitoring.dashboards.enabled }}
{{- $settings := .Values.monitoring.dashboards }}
{{- $files := .Files.Glob "files/dashboards/*.json" }}
{{- if not $files }}
  {{- fail "files/dashboards must be a link to, or a copy of, deploy/grafana/dashboards" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "faultgate.fullname" . }}-dashboards
  namespace: {{ $settings.namespace | default .Release.Namespace | quote }}
  labels: {{- mergeOverwrite (include "faultgate.labels" (list . "monitoring") | fromYaml) $settings.labels | toYaml | nindent 4 }}
  {{- with $settings.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data: {{- $files.AsConfig | nindent 2 }}
{{- end }}
