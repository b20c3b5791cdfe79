# A change to the ConfigMap reaches `api` only after `api-canary` has rolled out on it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: api
data:
  MODE: good
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api-canary
  annotations:
    wave.pusher.com/update-on-config-change: 'true'
    swell/stage: '1'
spec:
  replicas: 1
  # Short, so that the demo need not wait. Give real pods time to start.
  progressDeadlineSeconds: 8
  selector:
    matchLabels: { app: api-canary }
  template:
    metadata:
      labels: { app: api-canary }
    spec:
      containers:
        - name: api
          image: nginx:1.29
          envFrom:
            - configMapRef: { name: api }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  annotations:
    wave.pusher.com/update-on-config-change: 'true'
    swell/stage: '2'
spec:
  replicas: 2
  selector:
    matchLabels: { app: api }
  template:
    metadata:
      labels: { app: api }
    spec:
      containers:
        - name: api
          image: nginx:1.29
          envFrom:
            - configMapRef: { name: api }
