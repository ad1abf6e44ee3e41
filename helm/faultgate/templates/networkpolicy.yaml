{{- if and .Values.gateway.enabled .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "faultgate.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "faultgate.labels" (list . "gateway") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "faultgate.selector" (list . "gateway") | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: api}, {port: ops}]
      from:
        - podSelector:
            matchLabels: {{- include "faultgate.selector" (list . "test") | nindent 14 }}
    # An empty `from` would admit everyone, so a rule without peers is left out.
    {{- with .Values.networkPolicy.apiFrom }}
    - ports: [{port: api}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports: [{port: ops}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
