{{- if and .Values.gateway.enabled .Values.podDisruptionBudget.enabled (gt (int .Values.replicaCount) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "faultgate.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "faultgate.labels" (list . "gateway") | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  # Without NATS no replica is ready, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "faultgate.selector" (list . "gateway") | nindent 6 }}
{{- end }}
