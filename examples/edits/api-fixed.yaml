apiVersion: v1
kind: ConfigMap
metadata:
  name: api
data:
  MODE: fixed
