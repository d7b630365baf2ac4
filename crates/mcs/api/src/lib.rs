//! Types of the multi-cluster service and member cluster APIs.
