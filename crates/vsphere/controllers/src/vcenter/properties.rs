//! Reading properties of managed objects.

use super::{Error, ErrorKind, MoRef, Result, Session, xml::Element};

const MAX_PAGES: usize = 1000;

/// One object, with a child in `values` for each property that it has, named by its path.
pub(crate) struct Object {
    pub(crate) id: MoRef,
    pub(crate) values: Element,
    /// Why a property could not be read.
    pub(crate) fault: Option<Error>,
}

impl Session {
    /// The properties of one object, which must exist.
    pub(crate) async fn properties(&self, of: &MoRef, paths: &[&str]) -> Result<Element> {
        let filter = filter(of.kind(), paths).child(Element::new("objectSet").reference("obj", of));
        let object = self.retrieve(filter).await?.into_iter().find(|object| object.id == *of);
        // Only a fault proves that an object is gone.
        let object = object.ok_or_else(|| Error::malformed(format_args!("it has no {of}")))?;
        object.fault.map_or(Ok(object.values), |fault| Err(fault.within(of)))
    }

    /// The properties of those objects of one kind that exist.
    pub(crate) async fn properties_of_all(
        &self,
        of: &[MoRef],
        paths: &[&str],
    ) -> Result<Vec<Object>> {
        let Some(first) = of.first() else { return Ok(Vec::new()) };
        let filter = filter(first.kind(), paths)
            .extend(of.iter().map(|it| Element::new("objectSet").reference("obj", it)))
            .value("reportMissingObjectsInResults", true);
        let mut objects = self.retrieve(filter).await?;
        objects.retain(|object| object.fault.is_none());
        Ok(objects)
    }

    /// Runs a `PropertyFilterSpec` to its last page.
    pub(crate) async fn retrieve(&self, filter: Element) -> Result<Vec<Object>> {
        let collector = &self.login.collector;
        let options = Element::new("options").value("maxObjects", 1000);
        let mut call = Element::call("RetrievePropertiesEx", collector).extend([filter, options]);
        let mut objects = Vec::new();
        for _ in 0..MAX_PAGES {
            let Some(page) = self.call(call).await?.children.pop() else { return Ok(objects) };
            let token = page.text("token").to_owned();
            for content in page.children.into_iter().filter(|it| it.name == "objects") {
                objects.push(self.object(content)?);
            }
            if token.is_empty() {
                return Ok(objects);
            }
            call = Element::call("ContinueRetrievePropertiesEx", collector).value("token", token);
        }
        Err(Error::malformed("its pages do not end"))
    }

    fn object(&self, content: Element) -> Result<Object> {
        let fault = content.at("missingSet/fault").map(|fault| {
            self.login.transport.fault(fault.at("fault"), fault.text("localizedMessage"))
        });
        // vCenter reports a dead session for each property, and not for the call.
        if let Some(fault) = fault.as_ref().filter(|it| it.kind() == ErrorKind::NotAuthenticated) {
            return Err(fault.clone());
        }
        let id = content.required("obj")?;
        let values = content.children.into_iter().filter_map(|property| {
            let name = property.text("name").to_owned();
            let value = property.children.into_iter().find(|it| it.name == "val")?;
            Some(Element { name, ..value })
        });
        Ok(Object { id, values: Element::default().extend(values), fault })
    }
}

/// The start of a `PropertyFilterSpec`, to which its objects are added.
fn filter(kind: &str, paths: &[&str]) -> Element {
    let properties = Element::new("propSet").value("type", kind).values("pathSet", paths);
    Element::new("specSet").child(properties)
}
