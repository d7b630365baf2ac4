//! Applies sets of Kubernetes objects: stages, drift, inventory, pruning and health.
