//! Kubernetes clusters for kube-manager: clients, a compact cache and writes that skip no-ops.
