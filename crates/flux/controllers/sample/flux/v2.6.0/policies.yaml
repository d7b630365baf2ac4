apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: neighbours-only
spec:
  podSelector: {}
  ingress: [{from: [{podSelector: {}}]}]
