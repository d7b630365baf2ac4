//! The controllers and webhooks of vsphere-manager.
