{{/* The Secrets of the outputs, in the form of faultgate.secrets. A webhook's name may not suit a volume. */}}
{{- define "faultgate.outputSecrets" -}}
{{- with .Values.alertmanager.urlSecret.name }}
alertmanager-url: {{ quote . }}
{{- end }}
{{- with .Values.alertmanager.tokenSecret.name }}
alertmanager-token: {{ quote . }}
{{- end }}
{{- range $index, $webhook := .Values.webhooks }}
webhook-{{ $index }}: {{ quote $webhook.secretName }}
{{- end }}
{{- end }}

{{/* .Values.config with the outputs added, as JSON. */}}
{{- define "faultgate.configWithOutputs" -}}
{{- $config := deepCopy .Values.config -}}
{{- $alertmanager := $config.alertmanager | default dict -}}
{{- with .Values.alertmanager -}}
  {{- if .url }}{{ $_ := set $alertmanager "url" .url }}{{ end -}}
  {{- if .urlSecret.name }}{{ $_ := set $alertmanager "url_file" (print "/etc/faultgate/alertmanager-url/" .urlSecret.key) }}{{ end -}}
  {{- if .tokenSecret.name }}{{ $_ := set $alertmanager "token_file" (print "/etc/faultgate/alertmanager-token/" .tokenSecret.key) }}{{ end -}}
{{- end -}}
{{- if $alertmanager }}{{ $_ := set $config "alertmanager" $alertmanager }}{{ end -}}
{{- $webhooks := list -}}
{{- range $index, $given := .Values.webhooks -}}
  {{- $folder := printf "/etc/faultgate/webhook-%d/" $index -}}
  {{- $webhook := pick $given "name" "format" "url" "timeout" "filter" -}}
  {{- $format := $given.format | default "standard" -}}
  {{- if eq $format "standard" }}{{ $_ := set $webhook "secret_file" (print $folder "secret") }}{{ end -}}
  {{- if eq $format "pagerduty" -}}
    {{- $_ := set $webhook "routing_key_file" (print $folder "routing_key") -}}
  {{- else if not $given.url -}}
    {{- $_ := set $webhook "url_file" (print $folder "url") -}}
  {{- end -}}
  {{- with $given.tokenKey }}{{ $_ := set $webhook "token_file" (print $folder .) }}{{ end -}}
  {{- with $given.caKey }}{{ $_ := set $webhook "ca_file" (print $folder .) }}{{ end -}}
  {{- $webhooks = append $webhooks $webhook -}}
{{- end -}}
{{- if $webhooks }}{{ $_ := set $config "webhooks" $webhooks }}{{ end -}}
{{- toJson $config -}}
{{- end }}
