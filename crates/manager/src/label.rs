//! Names as the values of labels.

use kube_manager_cluster::names::is_label_value;
use sha2::{Digest, Sha256};

/// The name, or its digest if a label cannot hold it.
pub(crate) fn label_value(name: &str) -> String {
    if is_label_value(name) { name.into() } else { digest(name.as_bytes()) }
}

/// 128 bits of SHA-256, in hexadecimal.
pub(crate) fn digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}
