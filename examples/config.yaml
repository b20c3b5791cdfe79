apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  GREETING: hello
---
apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: example-only
  admin-password: example-only
