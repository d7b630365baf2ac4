//! Real Kubernetes control planes, a fault proxy and assertions for operator tests.
