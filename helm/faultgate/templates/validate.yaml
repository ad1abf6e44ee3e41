{{- /* Renders nothing: it refuses the combinations of values that a schema cannot explain. */ -}}
{{- if .Values.gateway.enabled }}
  {{- $sources := compact (list .Values.nats.url .Values.nats.urlSecret.name .Values.trialNats.enabled) }}
  {{- if ne (len $sources) 1 }}
    {{- fail "set exactly one of nats.url, nats.urlSecret.name and trialNats.enabled" }}
  {{- end }}
{{- end }}
{{- if contains "@" .Values.nats.url }}
  {{- fail "nats.url would show its password in the pod's spec: put it in a Secret and set nats.urlSecret.name" }}
{{- end }}
{{- range $key, $instead := dict "lanes" "set lanes" "listen" "set listenHost" "ops_listen" "set listenHost" "instance" "each replica takes its pod's name" "bus" "replicas share state only through JetStream" }}
  {{- if hasKey $.Values.config $key }}
    {{- fail (printf "config.%s belongs to the chart: %s" $key $instead) }}
  {{- end }}
{{- end }}
{{- if hasKey (.Values.config.nats | default dict) "url" }}
  {{- fail "config.nats.url belongs to the chart: set nats.url or nats.urlSecret.name" }}
{{- end }}
{{- if and .Values.monitoring.serviceMonitor.enabled .Values.monitoring.podMonitor.enabled }}
  {{- fail "enable monitoring.serviceMonitor or monitoring.podMonitor: with both, every failure is counted twice" }}
{{- end }}
