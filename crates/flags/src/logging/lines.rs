//! Turns events into lines.
//!
//! tracing-subscriber's own formats let a newline in a message through, nest span
//! fields in JSON and parse them again for each event. Here a span only copies its
//! values; escaping waits for an event, which most spans never have.

use std::error::Error;
use std::fmt::{self, Write as _};
use std::io::Write as _;
use std::ops::Range;

use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber, span};
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use super::{LogFormat, level};

/// Bytes of one value past which it is cut.
const MAX_VALUE: usize = 16 * 1024;

pub(super) struct Lines<W> {
    pub(super) format: LogFormat,
    pub(super) writer: W,
}

impl<S, W> Layer<S> for Lines<W>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    W: for<'a> MakeWriter<'a> + 'static,
{
    fn on_new_span(&self, attributes: &span::Attributes<'_>, id: &span::Id, cx: Context<'_, S>) {
        let Some(span) = cx.span(id) else { return };
        let mut fields = Fields::with_capacity(attributes.fields().len());
        attributes.record(&mut fields);
        span.extensions_mut().insert(fields);
    }

    fn on_record(&self, id: &span::Id, values: &span::Record<'_>, cx: Context<'_, S>) {
        // Outside the span's lock, since a `Debug` implementation may log.
        let mut added = Fields::with_capacity(values.len());
        values.record(&mut added);
        if let Some(span) = cx.span(id)
            && let Some(fields) = span.extensions_mut().get_mut::<Fields>()
        {
            fields.extend(&added);
        }
    }

    fn on_event(&self, event: &Event<'_>, cx: Context<'_, S>) {
        let mut fields = Fields::with_capacity(8);
        for span in cx.event_scope(event).into_iter().flat_map(|scope| scope.from_root()) {
            if let Some(inherited) = span.extensions().get::<Fields>() {
                fields.extend(inherited);
            }
        }
        event.record(&mut fields);

        let mut line = String::with_capacity(fields.text.len() + 256);
        let _ = match self.format {
            LogFormat::Text => text(&mut line, event, &fields),
            LogFormat::Json => json(&mut line, event, &fields),
        };
        // One write, so that threads do not mix their lines. A failure has nowhere to go.
        let _ = self.writer.make_writer_for(event.metadata()).write_all(line.as_bytes());
    }
}

fn text(line: &mut String, event: &Event<'_>, fields: &Fields) -> fmt::Result {
    let site = event.metadata();
    write!(line, "{:.3} {:5} {}: ", jiff::Timestamp::now(), site.level(), site.target())?;
    escape(line, fields.message(), false)?;
    for (entry, value) in fields.others() {
        write!(line, " {}=", entry.name)?;
        let is_plain = |b: u8| b.is_ascii_graphic() && !b"\"=\\".contains(&b);
        if !value.is_empty() && value.bytes().all(is_plain) {
            line.push_str(value);
        } else {
            escape(line, value, true)?;
        }
    }
    writeln!(line)
}

fn json(line: &mut String, event: &Event<'_>, fields: &Fields) -> fmt::Result {
    let (now, level) = (jiff::Timestamp::now(), level::name(*event.metadata().level()));
    write!(line, r#"{{"ts":"{now:.3}","level":"{level}","logger":"#)?;
    escape(line, event.metadata().target(), true)?;
    line.push_str(r#","msg":"#);
    escape(line, fields.message(), true)?;
    for (entry, value) in fields.others() {
        line.push(',');
        match entry.name {
            "ts" | "level" | "logger" | "msg" => write!(line, r#""field.{}""#, entry.name)?,
            name => escape(line, name, true)?,
        }
        line.push(':');
        if entry.is_literal { line.push_str(value) } else { escape(line, value, true)? }
    }
    writeln!(line, "}}")
}

/// Escapes whatever could end a line or steer a terminal. Quoted, the result is a JSON string.
fn escape(line: &mut String, text: &str, quoted: bool) -> fmt::Result {
    line.extend(quoted.then_some('"'));
    for c in text.chars() {
        match c {
            '"' | '\\' if quoted => line.extend(['\\', c]),
            '\n' => line.push_str("\\n"),
            '\r' => line.push_str("\\r"),
            '\t' => line.push_str("\\t"),
            c if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}') => {
                write!(line, "\\u{:04x}", u32::from(c))?;
            }
            c => line.push(c),
        }
    }
    line.extend(quoted.then_some('"'));
    Ok(())
}

/// Values in one buffer. A name occurs once, with its latest value.
struct Fields {
    text: String,
    entries: Vec<Entry>,
}

struct Entry {
    name: &'static str,
    value: Range<usize>,
    /// A number or a boolean, which JSON does not quote.
    is_literal: bool,
}

impl Fields {
    fn with_capacity(fields: usize) -> Self {
        Self { text: String::with_capacity(32 * fields), entries: Vec::with_capacity(fields) }
    }

    fn put(
        &mut self,
        name: &'static str,
        is_literal: bool,
        write: impl FnOnce(&mut String) -> fmt::Result,
    ) {
        let start = self.text.len();
        let _ = write(&mut self.text);
        if self.text.len() - start > MAX_VALUE {
            self.text.truncate(self.text.floor_char_boundary(start + MAX_VALUE - 3));
            self.text.push_str("...");
        }
        let entry = Entry { name, value: start..self.text.len(), is_literal };
        match self.entries.iter_mut().find(|old| old.name == name) {
            Some(old) => *old = entry,
            None => self.entries.push(entry),
        }
    }

    fn extend(&mut self, other: &Self) {
        for (entry, value) in other.all() {
            self.put(entry.name, entry.is_literal, |text| text.write_str(value));
        }
    }

    fn all(&self) -> impl Iterator<Item = (&Entry, &str)> {
        self.entries.iter().map(|entry| (entry, &self.text[entry.value.clone()]))
    }

    fn message(&self) -> &str {
        self.all().find(|(entry, _)| entry.name == "message").map_or("", |(_, value)| value)
    }

    fn others(&self) -> impl Iterator<Item = (&Entry, &str)> {
        self.all().filter(|(entry, _)| entry.name != "message")
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.put(field.name(), false, |text| write!(text, "{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.put(field.name(), false, |text| text.write_str(value));
    }

    fn record_error(&mut self, field: &Field, error: &(dyn Error + 'static)) {
        self.put(field.name(), false, |text| {
            write!(text, "{error}")?;
            let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
            causes.try_for_each(|cause| write!(text, ": {cause}"))
        });
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.put(field.name(), true, |text| write!(text, "{value}"));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.put(field.name(), true, |text| write!(text, "{value}"));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.put(field.name(), true, |text| write!(text, "{value}"));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.put(field.name(), value.is_finite(), |text| write!(text, "{value}"));
    }
}
