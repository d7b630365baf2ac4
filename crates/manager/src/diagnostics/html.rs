//! The one way onto a page: markup is a literal, and everything else is escaped.

use std::fmt::{self, Display, Write};

/// Appends markup to a `String`. Each `{}` takes a value, which is shown as text.
/// In an attribute, it must stand within double quotes.
macro_rules! html {
    ($out:expr, $markup:literal $(, $value:expr)* $(,)?) => {
        // Through `concat!`, a `{name}` cannot capture a variable unescaped.
        _ = std::fmt::Write::write_fmt(
            $out,
            format_args!(concat!($markup) $(, $crate::diagnostics::html::Text(&$value))*),
        )
    };
}
pub(super) use html;

pub(super) struct Text<'a>(pub(super) &'a dyn Display);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|c| match c {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            '\'' => f.write_str("&#39;"),
            c => f.write_char(c),
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_stay_text() {
        let mut out = String::new();
        html!(&mut out, "<p title=\"{}\">{}</p>", "\"'", "<b>&lt;é");
        assert_eq!(out, "<p title=\"&quot;&#39;\">&lt;b&gt;&amp;lt;é</p>");
    }
}
