//! YAML as `sigs.k8s.io/yaml` reads and writes it, except that an item's lines are not folded.

mod read;
mod scalar;
mod write;

pub(crate) use self::read::Reader;
pub(crate) use self::write::{write, write_folded};
