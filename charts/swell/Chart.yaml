apiVersion: v2
name: swell
description: Restarts Kubernetes workloads when the ConfigMaps and Secrets that they read change
type: application
version: 0.1.0
appVersion: 0.1.0
