# On the demo's simulated node, a pod that reads the value `broken` never becomes ready.
apiVersion: v1
kind: ConfigMap
metadata:
  name: api
data:
  MODE: broken
