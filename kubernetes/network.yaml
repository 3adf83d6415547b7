# No pod can be reached, but for what a policy opens.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed}
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
# From anywhere, as each of these ports asks for the token.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: recurra}
spec:
  podSelector:
    matchLabels: {app: recurra}
  ingress:
    - ports: [{port: 8000}, {port: 5000}, {port: 8501}, {port: 8500}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: postgres}
spec:
  podSelector:
    matchLabels: {app: postgres}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: recurra}
        - podSelector:
            matchLabels: {app: worker}
      ports: [{port: 5432}]
---
# It has no login. Any caller over gRPC can even replace its list of models.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: tf-serving}
spec:
  podSelector:
    matchLabels: {app: tf-serving}
  ingress:
    - from:
        - podSelector:
            matchLabels: {tf-serving-client: "true"}
      ports: [{port: 8501}, {port: 8500}]
