apiVersion: v2
name: faultgate
description: A shared faultgate error gateway, with its Grafana dashboards and Prometheus rules
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [errors, gateway, nats, grpc, observability]
