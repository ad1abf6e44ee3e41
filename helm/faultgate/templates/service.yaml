{{- if .Values.gateway.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "faultgate.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "faultgate.labels" (list . "gateway") | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "faultgate.selector" (list . "gateway") | nindent 4 }}
  ports:
    # No appProtocol: this port speaks both gRPC and HTTP/1.1.
    - {name: api, targetPort: api, port: {{ .Values.service.port }}}
    - {name: ops, targetPort: ops, port: {{ .Values.service.opsPort }}}
{{- end }}
