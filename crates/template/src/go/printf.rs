//! Format strings. As in Go, a mistake in one shows in the output and is no error.

use super::print::{self, Spec};
use crate::budget::{Budget, Text};
use crate::error::Result;
use crate::value::Value;

const MAX_WIDTH: usize = 1_000_000;

pub(crate) fn sprintf(format: &str, args: &[Value], budget: &Budget) -> Result<String> {
    let mut out = Text::new(budget);
    let mut format = Format { rest: format, args, next: 0, reordered: false, bad_index: false };
    while let Some((text, rest)) = format.rest.split_once('%') {
        budget.steps(1)?;
        out.push(text)?;
        format.rest = rest;
        format.directive(&mut out)?;
    }
    out.push(format.rest)?;
    if !format.reordered && format.next < args.len() {
        for (index, extra) in args[format.next..].iter().enumerate() {
            out.push(if index == 0 { "%!(EXTRA " } else { ", " })?;
            if !extra.is_nil() {
                out.push(&format!("{}=", extra.type_name()))?;
            }
            print::value(&mut out, extra)?;
        }
        out.push(")")?;
    }
    Ok(out.finish())
}

struct Format<'a> {
    rest: &'a str,
    args: &'a [Value],
    next: usize,
    reordered: bool,
    bad_index: bool,
}

impl<'a> Format<'a> {
    fn directive(&mut self, out: &mut Text<'_>) -> Result<()> {
        self.bad_index = false;
        let flags = self.take_while(|c| "+-# 0".contains(c));
        let [plus, minus, sharp, space, zero] =
            ['+', '-', '#', ' ', '0'].map(|c| flags.contains(c));
        let mut spec = Spec { plus, minus, sharp, space, zero, ..Spec::default() };
        match self.number()? {
            Some(width) => {
                spec.minus |= width < 0;
                spec.width = width.unsigned_abs() as usize;
            }
            None => out.push("%!(BADWIDTH)")?,
        }
        if self.take('.') {
            spec.precision = self.number()?.and_then(|number| usize::try_from(number).ok());
            if spec.precision.is_none() {
                out.push("%!(BADPREC)")?;
            }
        }
        self.index();
        let Some(verb) = self.rest.chars().next() else { return out.push("%!(NOVERB)") };
        self.take(verb);
        match self.args.get(self.next) {
            _ if verb == '%' => out.push("%"),
            _ if self.bad_index => out.push(&format!("%!{verb}(BADINDEX)")),
            None => out.push(&format!("%!{verb}(MISSING)")),
            Some(arg) => {
                self.next += 1;
                Spec { verb, ..spec }.write(out, arg, 0)
            }
        }
    }

    /// A width or precision; `None` if `*` finds no integer.
    fn number(&mut self) -> Result<Option<i64>> {
        self.index();
        let number = if self.take('*') {
            let arg = self.args.get(self.next);
            self.next += usize::from(arg.is_some());
            let Some(&Value::Int(number, _)) = arg else { return Ok(None) };
            number
        } else {
            match self.take_while(|c| c.is_ascii_digit()) {
                "" => 0,
                digits => digits.parse().unwrap_or(i64::MAX),
            }
        };
        if number.unsigned_abs() > MAX_WIDTH as u64 {
            return Err(format!("a width or precision is larger than {MAX_WIDTH}"));
        }
        Ok(Some(number))
    }

    /// `[2]` picks the argument.
    fn index(&mut self) {
        if self.take('[') {
            self.reordered = true;
            match self.take_while(|c| c.is_ascii_digit()).parse::<usize>() {
                Ok(index) if (1..=self.args.len()).contains(&index) => self.next = index - 1,
                _ => self.bad_index = true,
            }
            self.bad_index |= !self.take(']');
        }
    }

    fn take(&mut self, c: char) -> bool {
        self.rest.strip_prefix(c).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) =
            self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        taken
    }
}
