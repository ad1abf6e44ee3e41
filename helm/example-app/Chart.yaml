apiVersion: v2
name: example-app
description: An application with the faultgate sidecar, to copy from
type: application
version: 0.1.0
dependencies:
  - name: faultgate-sidecar
    version: 0.1.0
    repository: file://../faultgate-sidecar
