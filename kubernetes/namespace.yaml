apiVersion: v1
kind: Namespace
metadata:
  name: recurra
  labels:
    pod-security.kubernetes.io/enforce: restricted
    # Or a Deployment would be accepted in silence, and only its pods refused.
    pod-security.kubernetes.io/warn: restricted
