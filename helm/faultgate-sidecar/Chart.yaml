apiVersion: v2
name: faultgate-sidecar
description: Named templates that add faultgate to an application's pod
type: library
version: 0.1.0
appVersion: 0.1.0
keywords: [errors, gateway, nats, grpc, sidecar]
