//! Which certificates are accepted.

use kube_manager::internal::Trust;
use rustls::ClientConfig;
use sha1::{Digest, Sha1};
use sha2::Sha256;

use super::{Error, ErrorKind, Result};

/// A certificate must have the thumbprint, if there is one, or be trusted by the system.
pub(crate) fn config(thumbprint: &str) -> Result<ClientConfig> {
    let pin = parse(thumbprint)?;
    let trust = Trust::system().or_else(move |certificate| {
        let print = |digest: &[u8]| Vec::from_iter(digest.iter().map(|byte| format!("{byte:02X}")));
        let found = match pin.as_ref().map(String::len) {
            Some(40) => print(&Sha1::digest(certificate)),
            _ => print(&Sha256::digest(certificate)),
        };
        if Some(found.concat()) == pin {
            return Ok(());
        }
        let other = if pin.is_some() { "has another thumbprint, and " } else { "" };
        Err(format!(
            "its certificate {other}is not valid for this host under the system's authorities; if \
             it is your vCenter's, set thumbprint to {}",
            found.join(":")
        ))
    });
    trust.client(None).map_err(|error| Error::new(ErrorKind::Invalid, error.to_string()))
}

/// Upper-case hex digits, without colons.
fn parse(thumbprint: &str) -> Result<Option<String>> {
    let digits = thumbprint.trim().replace(':', "").to_ascii_uppercase();
    if thumbprint.is_empty() {
        Ok(None)
    } else if matches!(digits.len(), 40 | 64) && digits.bytes().all(|it| it.is_ascii_hexdigit()) {
        Ok(Some(digits))
    } else {
        let message = "the thumbprint is not a SHA-1 or SHA-256 fingerprint such as 0A:1B:…";
        Err(Error::new(ErrorKind::Invalid, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thumbprint_is_empty_or_a_fingerprint() {
        assert_eq!(parse("").unwrap(), None);
        assert_eq!(parse(&(["0a"; 20].join(":") + "\r\n")).unwrap(), Some("0A".repeat(20)));
        for bad in [" ", ":", "0A:1B", &"zz".repeat(20)] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}
