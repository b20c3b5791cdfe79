# On the demo's simulated node, a pod that reads the value `crash` becomes Ready, and exits a second later.
apiVersion: v1
kind: ConfigMap
metadata:
  name: api
data:
  MODE: crash
