//! Which Kubernetes is wanted.

use std::fmt;

use anyhow::{Result, bail};

/// A minor version such as 1.30, or a release such as 1.30.3.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version {
    minor: u16,
    patch: Option<u16>,
}

impl Version {
    pub(super) const DEFAULT: Self = Self { minor: 34, patch: Some(3) };

    pub(super) fn parse(text: &str) -> Result<Self> {
        let numbers = text.trim().trim_start_matches(['\u{feff}', 'v']).split('.');
        match numbers.map(str::parse).collect::<Result<Vec<u16>, _>>().as_deref() {
            Ok(&[1, minor]) => Ok(Self { minor, patch: None }),
            Ok(&[1, minor, patch]) => Ok(Self { minor, patch: Some(patch) }),
            _ => bail!("{text:?} is no version of Kubernetes, such as 1.30 or 1.30.3"),
        }
    }

    pub(super) fn is_release(self) -> bool {
        self.patch.is_some()
    }

    pub(super) fn any_patch(self) -> Self {
        Self { patch: None, ..self }
    }

    pub(super) fn includes(self, release: Self) -> bool {
        self == release || self == release.any_patch()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)?;
        self.patch.map_or(Ok(()), |patch| write!(f, ".{patch}"))
    }
}
