//! The controllers of flux-manager: ResourceSets, the FluxInstance and the entitlement.
