{{- if .Values.gateway.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "faultgate.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "faultgate.labels" (list . "gateway") | nindent 4 }}
data:
  faultgate.toml: |
    {{- include "faultgate.config" . | nindent 4 }}
{{- end }}
