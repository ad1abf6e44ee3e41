{{- if .Values.trialNats.enabled }}
{{- $name := printf "%s-nats" (include "faultgate.fullname" .) }}
{{- $selector := include "faultgate.selector" (list . "trial-nats") }}
{{- $labels := include "faultgate.labels" (list . "trial-nats") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
  annotations:
    kubernetes.io/description: For trying faultgate out. No password, and its data goes when the pod does.
spec:
  replicas: 1
  # Two at once would be two separate servers behind one name.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      # Without the chart's version, so that an upgrade keeps the pod and its data.
      labels: {{- $selector | nindent 8 }}
    spec:
      {{- include "faultgate.podBasics" . | nindent 6 }}
      containers:
        - name: nats
          image: {{ .Values.trialNats.image | quote }}
          imagePullPolicy: {{ .Values.trialNats.pullPolicy }}
          args: [--jetstream, --store_dir, /data, --http_port, "8222"]
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          resources: {{- toYaml .Values.trialNats.resources | nindent 12 }}
          ports:
            - {name: nats, containerPort: 4222}
            - {name: monitor, containerPort: 8222}
          readinessProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: data, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: nats, targetPort: nats, port: 4222}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- $selector | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: nats}]
      from:
        - podSelector:
            matchLabels: {{- include "faultgate.selector" (list . "gateway") | nindent 14 }}
        {{- with .Values.networkPolicy.apiFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
