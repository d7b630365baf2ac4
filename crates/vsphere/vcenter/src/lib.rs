//! A vCenter client for the calls that a Cluster API provider makes.
