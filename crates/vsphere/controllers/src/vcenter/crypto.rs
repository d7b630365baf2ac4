//! Keys that encrypt VMs.

use super::{Error, ErrorKind, Result, Session, xml::Element};

impl Session {
    /// Has a key provider make a key, and gives its id.
    pub async fn generate_key(&self, provider: &str) -> Result<String> {
        let refused = |why: &str| {
            let why = self.login.transport.scrub(why.into());
            Error::new(
                ErrorKind::Refused,
                format!("the key provider {provider:?} made no key: {why}"),
            )
        };
        let manager =
            self.login.crypto.as_ref().ok_or_else(|| refused("vCenter cannot encrypt"))?;
        let call = Element::call("GenerateKey", manager)
            .child(Element::new("keyProvider").value("id", provider));
        let response = self.change(call).await?;
        match response.text("returnval/keyId/keyId") {
            key if response.flag("returnval/success") && !key.is_empty() => Ok(key.into()),
            _ => Err(refused(response.text("returnval/reason"))),
        }
    }
}
