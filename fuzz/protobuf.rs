//! Any bytes as protobuf: an object, a list and a watch.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| kube_manager_cluster::internal::read_anything(bytes));
