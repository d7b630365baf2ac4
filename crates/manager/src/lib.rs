//! A manager for Kubernetes operators: lifecycle, leader election, controllers, webhooks, health and metrics.
