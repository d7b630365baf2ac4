//! Go's `time.Time`, with layouts that spell out `Mon Jan 2 15:04:05 MST 2006`.
//! The local zone is UTC.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{self, DateTime};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const DAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
/// Longer ones first.
const PARTS: [&str; 28] = [
    "January", "Jan", "Monday", "Mon", "MST", "2006", "002", "01", "02", "03", "04", "05", "06",
    "15", "_2", "1", "2", "3", "4", "5", "PM", "pm", "-07:00", "-0700", "-07", "Z07:00", "Z0700",
    "Z07",
];

#[derive(Clone, PartialEq)]
pub(crate) struct Time {
    pub(crate) wall: DateTime,
    /// Seconds east of UTC.
    offset: i32,
    zone: Option<String>,
}

impl Time {
    pub(crate) const ZERO: Self =
        Self { wall: civil::datetime(1, 1, 1, 0, 0, 0, 0), offset: 0, zone: None };

    pub(crate) fn since_epoch(&self) -> SignedDuration {
        let epoch = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
        self.wall.duration_since(epoch) - SignedDuration::from_secs(self.offset.into())
    }

    pub(crate) fn unix(&self) -> i64 {
        self.since_epoch().as_nanos().div_euclid(1_000_000_000) as i64
    }

    pub(crate) fn shifted(&self, nanoseconds: i64) -> Option<Self> {
        let wall = self.wall.checked_add(SignedDuration::from_nanos(nanoseconds)).ok()?;
        Some(Self { wall, ..self.clone() })
    }

    pub(crate) fn in_utc(&self) -> Option<Self> {
        Some(Self {
            wall: self.shifted(i64::from(self.offset) * -1_000_000_000)?.wall,
            ..Self::ZERO
        })
    }

    pub(crate) fn rfc3339(&self) -> String {
        self.format("2006-01-02T15:04:05.999999999Z07:00")
    }

    pub(crate) fn format(&self, layout: &str) -> String {
        parts(layout).map(|part| self.format_part(part)).collect()
    }

    fn format_part(&self, part: &str) -> String {
        let wall = self.wall;
        let month = MONTHS[wall.month() as usize - 1];
        let day = DAYS[wall.weekday().to_monday_zero_offset() as usize];
        let number: i16 = match part {
            "January" => return month.into(),
            "Jan" => return month[..3].into(),
            "Monday" => return day.into(),
            "Mon" => return day[..3].into(),
            "PM" => return if wall.hour() < 12 { "AM" } else { "PM" }.into(),
            "pm" => return if wall.hour() < 12 { "am" } else { "pm" }.into(),
            "MST" if let Some(zone) = &self.zone => return zone.clone(),
            "MST" if self.offset == 0 => return "UTC".into(),
            "MST" => return self.format_part("-0700"),
            "_2" => return format!("{:2}", wall.day()),
            "2006" => wall.year(),
            "06" => wall.year() % 100,
            "002" => wall.day_of_year(),
            "01" | "1" => wall.month().into(),
            "02" | "2" => wall.day().into(),
            "15" => wall.hour().into(),
            "03" | "3" => ((wall.hour() + 11) % 12 + 1).into(),
            "04" | "4" => wall.minute().into(),
            "05" | "5" => wall.second().into(),
            _ if part.starts_with("Z07") && self.offset == 0 => return "Z".into(),
            _ if is_offset(part) => {
                let (sign, minutes) =
                    (if self.offset < 0 { '-' } else { '+' }, self.offset.abs() / 60);
                let tail = part[3..].replace("00", &format!("{:02}", minutes % 60));
                return format!("{sign}{:02}{tail}", minutes / 60);
            }
            _ if is_fraction(part) => {
                let width = part.len() - 1;
                let text =
                    format!("{}{:.width$}", &part[..1], format!("{:09}", wall.subsec_nanosecond()));
                let trimmed = text.trim_end_matches('0').trim_end_matches(['.', ',']);
                return if part.ends_with('9') { trimmed.into() } else { text };
            }
            _ => return part.into(),
        };
        format!("{number:0width$}", width = part.len())
    }

    pub(crate) fn parse(layout: &str, text: &str) -> Option<Self> {
        let mut input = Input(text);
        let [mut year, mut month, mut day, mut hour, mut minute, mut second] = [0, 1, 1, 0, 0, 0];
        let (mut nanosecond, mut offset, mut zone, mut afternoon, mut ordinal) =
            (0, 0, None, None, None);
        let mut parts = parts(layout).peekable();
        while let Some(part) = parts.next() {
            match part {
                "January" | "Jan" => month = input.name(&MONTHS, part.len() == 3)? + 1,
                "Monday" | "Mon" => _ = input.name(&DAYS, part.len() == 3)?,
                "PM" | "pm" => afternoon = Some(input.name(&["AM", "PM"], false)? == 1),
                "2006" => year = input.number(4, 4)?,
                "06" => year = 1969 + (input.number(2, 2)? + 31) % 100,
                "002" => ordinal = Some(input.number(3, 3)?),
                "01" | "1" => month = input.number(part.len(), 2)?,
                "02" | "2" => day = input.number(part.len(), 2)?,
                "_2" => {
                    input.take(" ");
                    day = input.number(1, 2)?;
                }
                "15" => hour = input.number(1, 2)?,
                "03" | "3" => hour = input.number(part.len(), 2).filter(|hour| *hour <= 12)?,
                "04" | "4" => minute = input.number(part.len(), 2)?,
                "05" | "5" => {
                    second = input.number(part.len(), 2)?;
                    if !parts.peek().is_some_and(|next| is_fraction(next)) {
                        nanosecond = input.fraction().map_or(0, |(nanosecond, _)| nanosecond);
                    }
                }
                "MST" => {
                    let name = input.span(|c| c.is_ascii_uppercase());
                    zone = Some((3..=5).contains(&name.len()).then(|| name.to_owned())?);
                }
                " " => {
                    let spaces = input.span(|c| c == ' ');
                    while parts.next_if_eq(&" ").is_some() {}
                    (!spaces.is_empty() || input.0.is_empty()).then_some(())?;
                }
                _ if part.starts_with("Z07") && input.take("Z") => {}
                _ if is_offset(part) => offset = input.offset(&part[3..])?,
                _ if is_fraction(part) => {
                    let (value, digits) = input.fraction().unwrap_or((0, 0));
                    nanosecond =
                        (part.ends_with('9') || digits + 1 == part.len()).then_some(value)?;
                }
                _ => input.take(part).then_some(())?,
            }
        }
        match afternoon {
            Some(true) if hour < 12 => hour += 12,
            Some(false) if hour == 12 => hour = 0,
            _ => {}
        }
        let [month, day, hour, minute, second] =
            [month, day, hour, minute, second].map(|n| n as i8);
        let mut wall =
            DateTime::new(year as i16, month, day, hour, minute, second, nanosecond).ok()?;
        if let Some(ordinal) = ordinal {
            wall = wall.with().day_of_year(ordinal as i16).build().ok()?;
        }
        input.0.is_empty().then_some(Self { wall, offset, zone })
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format("2006-01-02 15:04:05.999999999 -0700 MST"))
    }
}

/// A layout's placeholders, and its other characters one by one.
fn parts(mut layout: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = layout.chars().next()?;
        let known = PARTS.iter().find(|&&part| match layout.strip_prefix(part) {
            Some(rest) if part == "Jan" || part == "Mon" => !rest.starts_with(char::is_lowercase),
            Some(rest) if part == "_2" => !rest.starts_with("006"),
            rest => rest.is_some(),
        });
        let mut length = known.map_or(first.len_utf8(), |part| part.len());
        if let [b'.' | b',', digit @ (b'0' | b'9'), ..] = layout.as_bytes() {
            let rest = layout[1..].trim_start_matches(char::from(*digit));
            if !rest.starts_with(|c: char| c.is_ascii_digit()) {
                length = (layout.len() - rest.len()).min(10);
            }
        }
        let part;
        (part, layout) = layout.split_at(length);
        Some(part)
    })
}

fn is_offset(part: &str) -> bool {
    part.starts_with("-07") || part.starts_with("Z07")
}

fn is_fraction(part: &str) -> bool {
    part.len() > 1 && part.starts_with(['.', ','])
}

struct Input<'a>(&'a str);

impl<'a> Input<'a> {
    fn take(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    fn span(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let span;
        (span, self.0) = self.0.split_at(self.0.find(|c| !wanted(c)).unwrap_or(self.0.len()));
        span
    }

    fn number(&mut self, min: usize, max: usize) -> Option<i32> {
        let digits;
        (digits, self.0) =
            self.0.split_at(self.0.bytes().take(max).take_while(u8::is_ascii_digit).count());
        digits.parse().ok().filter(|_| digits.len() >= min)
    }

    fn name(&mut self, names: &[&str], short: bool) -> Option<i32> {
        (0..).zip(names).find_map(|(index, name)| {
            let name = if short { &name[..3] } else { name };
            let (head, rest) = self.0.split_at_checked(name.len())?;
            head.eq_ignore_ascii_case(name).then(|| self.0 = rest).map(|()| index)
        })
    }

    /// The nanoseconds, and how many digits gave them.
    fn fraction(&mut self) -> Option<(i32, usize)> {
        let rest = self.0.strip_prefix(['.', ','])?;
        self.0 = rest.starts_with(|c: char| c.is_ascii_digit()).then_some(rest)?;
        let digits = self.span(|c| c.is_ascii_digit());
        Some((format!("{digits:0<9.9}").parse().ok()?, digits.len()))
    }

    fn offset(&mut self, minutes: &str) -> Option<i32> {
        let sign = if self.take("-") { -1 } else { self.take("+").then_some(1)? };
        let hours = self.number(2, 2)?;
        self.take(minutes.trim_end_matches('0')).then_some(())?;
        let minutes = if minutes.is_empty() { 0 } else { self.number(2, 2)? };
        (hours <= 24 && minutes <= 60).then_some(sign * (hours * 60 + minutes) * 60)
    }
}
