//! A tree of XML elements, with just what the vSphere API uses.

use std::{
    fmt::{self, Write},
    str::FromStr,
};

use quick_xml::escape::{escape, unescape};
use quick_xml::events::{BytesStart, Event};

use super::{Error, MoRef, Result};

const MAX_DEPTH: usize = 100;
const MAX_ELEMENTS: usize = 1_000_000;

/// Names are without their namespace. Children keep their order, which vCenter insists on.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Element {
    pub(crate) name: String,
    /// `xsi:type`.
    pub(crate) class: String,
    /// `type`, which a managed object reference has.
    pub(crate) kind: String,
    pub(crate) text: String,
    pub(crate) children: Vec<Element>,
}

impl Element {
    pub(crate) fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub(crate) fn typed(name: &str, class: &str) -> Self {
        Self { class: class.into(), ..Self::new(name) }
    }

    /// A method call on an object.
    pub(crate) fn call(method: &str, this: &MoRef) -> Self {
        Self::new(method).reference("_this", this)
    }

    pub(crate) fn child(self, child: Self) -> Self {
        self.extend([child])
    }

    pub(crate) fn extend(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    pub(crate) fn value(self, name: &str, value: impl ToString) -> Self {
        self.values(name, [value])
    }

    pub(crate) fn values(self, name: &str, all: impl IntoIterator<Item: ToString>) -> Self {
        self.extend(all.into_iter().map(|it| Self { text: it.to_string(), ..Self::new(name) }))
    }

    pub(crate) fn reference(self, name: &str, to: &MoRef) -> Self {
        self.references(name, [to])
    }

    pub(crate) fn references<'a>(
        self,
        name: &str,
        all: impl IntoIterator<Item = &'a MoRef>,
    ) -> Self {
        let element =
            |to: &MoRef| Self { kind: to.kind().into(), text: to.id().into(), ..Self::new(name) };
        self.extend(all.into_iter().map(element))
    }

    pub(crate) fn renamed(&self, name: &str) -> Self {
        Self { name: name.into(), ..self.clone() }
    }

    pub(crate) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The descendant at a path such as `backing/port`.
    pub(crate) fn at(&self, path: &str) -> Option<&Self> {
        path.split('/').try_fold(self, |at, name| at.children.iter().find(|it| it.name == name))
    }

    /// The text at a path, or nothing.
    pub(crate) fn text(&self, path: &str) -> &str {
        self.at(path).map_or("", |element| &element.text)
    }

    pub(crate) fn flag(&self, path: &str) -> bool {
        matches!(self.text(path), "true" | "1")
    }

    pub(crate) fn number<T: FromStr + Default>(&self, path: &str) -> T {
        self.text(path).parse().unwrap_or_default()
    }

    pub(crate) fn as_reference(&self) -> MoRef {
        MoRef::new(&self.kind, &self.text)
    }

    pub(crate) fn reference_at(&self, path: &str) -> Option<MoRef> {
        self.at(path).map(Self::as_reference)
    }

    pub(crate) fn required(&self, path: &str) -> Result<MoRef> {
        self.reference_at(path).ok_or_else(|| Error::malformed(format_args!("it has no {path}")))
    }

    /// The references in the array at a path.
    pub(crate) fn references_at(&self, path: &str) -> Vec<MoRef> {
        self.items(path).iter().map(Self::as_reference).collect()
    }

    /// The children of the element at a path.
    pub(crate) fn items(&self, path: &str) -> &[Self] {
        self.at(path).map_or(&[], |array| &array.children)
    }

    /// Reads a document. Errors do not quote it.
    pub(crate) fn parse(document: &[u8]) -> Result<Self> {
        let bad = || Error::malformed("it is not XML");
        let mut reader = quick_xml::Reader::from_str(str::from_utf8(document).map_err(|_| bad())?);
        reader.config_mut().expand_empty_elements = true;
        let (mut open, mut count) = (Vec::<Self>::new(), 0);
        loop {
            match (reader.read_event().map_err(|_| bad())?, open.last_mut()) {
                (Event::Start(start), _) => {
                    count += 1;
                    if open.len() == MAX_DEPTH || count > MAX_ELEMENTS {
                        return Err(Error::malformed("it is nested too deeply or too large"));
                    }
                    open.push(Self::start(&start).ok_or_else(bad)?);
                }
                (Event::End(_), _) => {
                    let mut done = open.pop().ok_or_else(bad)?;
                    if !done.children.is_empty() {
                        done.text = String::new();
                    }
                    match open.last_mut() {
                        Some(parent) => parent.children.push(done),
                        None => return Ok(done),
                    }
                }
                (Event::Text(text), Some(at)) => at.text += &text.xml10_content(),
                (Event::CData(text), Some(at)) => at.text += &text.xml10_content(),
                (Event::GeneralRef(name), Some(at)) => {
                    at.text += &unescape(&format!("&{};", &*name)).map_err(|_| bad())?;
                }
                (Event::Eof | Event::DocType(_), _) => return Err(bad()),
                _ => {}
            }
        }
    }

    fn start(start: &BytesStart<'_>) -> Option<Self> {
        let mut element = Self::new(start.local_name().into_inner());
        for attribute in start.attributes().with_checks(false) {
            let attribute = attribute.ok()?;
            let field = match attribute.key.0.split_once(':') {
                None if attribute.key.0 == "type" => &mut element.kind,
                Some((prefix, "type")) if prefix != "xmlns" => &mut element.class,
                _ => continue,
            };
            *field = unescape(&attribute.value).ok()?.into_owned();
        }
        Some(element)
    }

    /// The element as the body of a SOAP request.
    pub(crate) fn envelope(&self, namespace: &str, header: Option<Self>) -> String {
        let mut text = String::from(concat!(
            r#"<?xml version="1.0" encoding="UTF-8"?>"#,
            r#"<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/""#,
            r#" xmlns:xsd="http://www.w3.org/2001/XMLSchema""#,
            r#" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">"#,
        ));
        // Writing to a String cannot fail.
        let _ = header.map(|header| write!(text, "<s:Header>{header}</s:Header>"));
        let _ = write!(text, r#"<s:Body><{} xmlns="urn:{namespace}">"#, self.name);
        let _ = self.children.iter().try_for_each(|child| write!(text, "{child}"));
        let _ = write!(text, "</{}></s:Body></s:Envelope>", self.name);
        text
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}", self.name)?;
        for (name, value) in [("type", &self.kind), ("xsi:type", &self.class)] {
            if !value.is_empty() {
                write!(f, " {name}=\"{}\"", escape(value))?;
            }
        }
        // A parser would read a bare carriage return as a line feed.
        write!(f, ">{}", escape(&self.text).replace('\r', "&#13;"))?;
        self.children.iter().try_for_each(|child| child.fmt(f))?;
        write!(f, "</{}>", self.name)
    }
}

/// Leaves out the contents, which may be a password or user data.
impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}>", self.name)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn prefixes_entities_and_layout_read_alike() {
        let text = "\u{feff}<?xml version='1.0'?>\r\n<s:a>\n <b type='T' i:type='C'>x&lt;&#33;<![CDATA[&]]></b><c/></s:a>";
        let read = Element::parse(text.as_bytes()).unwrap();
        assert_eq!(read.to_string(), r#"<a><b type="T" xsi:type="C">x&lt;!&amp;</b><c></c></a>"#);
    }

    #[test]
    fn entities_of_its_own_and_deep_nesting_are_refused() {
        let deep = "<a>".repeat(101) + &"</a>".repeat(101);
        for text in ["", "<a>", "<a></b>", "<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>", &deep] {
            assert!(Element::parse(text.as_bytes()).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_stays_text(text in "[<>&'\"/;#a\\]\\[ \r\né]{0,24}") {
            let sent = Element::new("a").value("b", &text).reference("c", &MoRef::new(&text, &text));
            prop_assert!(Element::parse(sent.to_string().as_bytes()).unwrap() == sent);
        }

        #[test]
        fn no_document_panics(text in "(<a>|</a>|<b t='|[<>&;'=:#x9]|<!\\[CDATA\\[){0,16}") {
            let _ = Element::parse(text.as_bytes());
        }
    }
}
