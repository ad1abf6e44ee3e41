{{- if .Values.monitoring.rules.enabled }}
{{- $settings := .Values.monitoring.rules }}
{{- $text := .Files.Get "files/rules.yaml" }}
{{- with $settings.runbookUrl }}
  {{- $text = replace "docs/runbook.md" . $text }}
{{- end }}
{{- $groups := required "files/rules.yaml must be a link to, or a copy of, deploy/prometheus/rules.yaml" (fromYaml $text).groups }}
{{- $unknown := $settings.disabled }}
{{- range $group := $groups }}
  {{- $kept := list }}
  {{- range $group.rules }}
    {{- if has .alert $settings.disabled }}
      {{- $unknown = without $unknown .alert }}
    {{- else }}
      {{- $kept = append $kept . }}
    {{- end }}
  {{- end }}
  {{- $_ := set $group "rules" $kept }}
{{- end }}
{{- with $unknown }}
  {{- fail (printf "monitoring.rules.disabled: no alert is named %s" (join ", " .)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "faultgate.monitoringMetadata" (list . "") | nindent 2 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
