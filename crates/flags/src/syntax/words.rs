//! Splits a command line into flags and other words, as Go's `flag` and pflag do.
//!
//! Messages quote names only: a word that we do not understand may be a secret.

use std::ffi::{OsStr, OsString};

use clap::ArgAction;
use clap_lex::OsStrExt;

use super::Syntax;
use super::setting::{Given, Setting};
use crate::parse_bool;

#[derive(Default)]
pub(super) struct Words<'a> {
    pub(super) given: Vec<Given<'a>>,
    pub(super) operands: Vec<OsString>,
}

pub(super) enum Stop {
    Help,
    Version,
    Bad(String),
}

/// `takes_operands` tells whether the program has a use for words that are not flags.
pub(super) fn split(
    syntax: Syntax,
    settings: &[Setting],
    args: Vec<OsString>,
    takes_operands: bool,
) -> Result<Words<'_>, Stop> {
    let count = args.len();
    let has_flags = settings.iter().any(|setting| setting.is_flag);
    let syntax = if syntax == Syntax::Env && has_flags { Syntax::Go } else { syntax };
    let mut line = Line { syntax, settings, rest: args.into_iter(), words: Words::default() };
    if syntax == Syntax::Env {
        return line.refuse_all();
    }
    while let Some(word) = line.rest.next() {
        let position = count - line.rest.len();
        let Some(flag) = word.strip_prefix("-").filter(|flag| !flag.is_empty()) else {
            if takes_operands {
                line.words.operands.push(word);
                if syntax == Syntax::Go {
                    break;
                }
            // A chart's empty argument is harmless, unless Go would have ended the flags at it.
            } else if !word.is_empty() || (syntax == Syntax::Go && line.rest.len() > 0) {
                return Err(line.stray(position, &word));
            }
            continue;
        };
        match flag.strip_prefix("-") {
            Some(name) if name.is_empty() => break,
            Some(name) => line.named(name)?,
            None if syntax == Syntax::Go => line.named(flag)?,
            None => line.letters(flag)?,
        }
    }
    if takes_operands {
        line.words.operands.extend(line.rest);
    } else if line.rest.len() > 0 {
        return Err(Stop::Bad("no argument may follow --".into()));
    }
    Ok(line.words)
}

struct Line<'a> {
    syntax: Syntax,
    settings: &'a [Setting],
    rest: std::vec::IntoIter<OsString>,
    words: Words<'a>,
}

impl<'a> Line<'a> {
    fn refuse_all(mut self) -> Result<Words<'a>, Stop> {
        match self.rest.find(|word| !word.is_empty()).as_deref().map(OsStr::to_str) {
            None => Ok(self.words),
            Some(Some("-h" | "-help" | "--help")) => Err(Stop::Help),
            Some(_) => Err(Stop::Bad(
                "this program takes no arguments: settings come from the environment".into(),
            )),
        }
    }

    /// Reads `name` or `name=value`.
    fn named(&mut self, word: &OsStr) -> Result<(), Stop> {
        let (name, value) = word.split_once("=").map_or((word, None), |(n, v)| (n, Some(v)));
        let name = name.to_string_lossy();
        let by_letter = || self.by_letter(name.parse().ok()?).filter(|_| self.syntax == Syntax::Go);
        match (self.by_name(&name).or_else(by_letter), &*name) {
            (Some(setting), _) => self.take(setting, value),
            (None, "h" | "help") => Err(Stop::Help),
            (None, "version") => Err(Stop::Version),
            (None, name) => Err(Stop::Bad(self.unknown(name))),
        }
    }

    /// Reads pflag's `abc`, `v2` or `v=2`.
    fn letters(&mut self, word: &OsStr) -> Result<(), Stop> {
        let mut rest = word;
        while let Some(letter) = rest.to_string_lossy().chars().next() {
            let tail = rest.strip_prefix(letter.encode_utf8(&mut [0; 4]));
            let (Some(setting), Some(tail)) = (self.by_letter(letter), tail) else {
                let word = word.to_string_lossy();
                let message = format!("unknown flag -{}", letter.escape_debug());
                return Err(match self.by_name(word.split('=').next().unwrap_or_default()) {
                    Some(meant) => {
                        Stop::Bad(format!("{message}; {} needs two dashes", meant.flag()))
                    }
                    None if letter == 'h' => Stop::Help,
                    None => Stop::Bad(message),
                });
            };
            match tail.strip_prefix("=") {
                Some(value) => return self.take(setting, Some(value)),
                None if setting.needs_value() && !tail.is_empty() => {
                    return self.take(setting, Some(tail));
                }
                None => self.take(setting, None)?,
            }
            rest = tail;
        }
        Ok(())
    }

    fn take(&mut self, setting: &'a Setting, value: Option<&OsStr>) -> Result<(), Stop> {
        match setting.arg.get_action() {
            ArgAction::Help | ArgAction::HelpShort | ArgAction::HelpLong => return Err(Stop::Help),
            ArgAction::Version => return Err(Stop::Version),
            _ => {}
        }
        let mut value = value.map(OsStr::to_owned);
        if value.is_none() && setting.needs_value() {
            let missing = || Stop::Bad(format!("{} needs a value", setting.flag()));
            value = Some(self.rest.next().ok_or_else(missing)?);
        }
        self.words.given.push(Given { setting, value, variable: None });
        Ok(())
    }

    fn flags(&self) -> impl Iterator<Item = &'a Setting> + use<'a> {
        self.settings.iter().filter(|setting| setting.is_flag)
    }

    fn by_name(&self, name: &str) -> Option<&'a Setting> {
        let loose = self.syntax == Syntax::PflagNormalized;
        let same = |known: &str| known == name || (loose && dashed(known) == dashed(name));
        self.flags().find(|Setting { arg, .. }| {
            arg.get_long().into_iter().chain(arg.get_all_aliases().unwrap_or_default()).any(same)
        })
    }

    fn by_letter(&self, letter: char) -> Option<&'a Setting> {
        let short = self.flags().find(|Setting { arg, .. }| {
            arg.get_short() == Some(letter)
                || arg.get_all_short_aliases().unwrap_or_default().contains(&letter)
        });
        short.or_else(|| self.by_name(&letter.to_string()))
    }

    fn unknown(&self, name: &str) -> String {
        let start = name.split(char::is_whitespace).next().unwrap_or_default();
        let message =
            format!("unknown flag --{}", start[..start.floor_char_boundary(100)].escape_debug());
        let alike = |known: &str| dashed(known).eq_ignore_ascii_case(&dashed(start));
        match self.flags().find(|setting| setting.arg.get_long().is_some_and(alike)) {
            _ if start.len() < name.len() => {
                format!("{message} ...: one argument holds a space; join name and value with =")
            }
            Some(meant) => format!("{message}; did you mean {}?", meant.flag()),
            None => message,
        }
    }

    fn stray(&self, position: usize, word: &OsStr) -> Stop {
        let mut message = format!("argument {position} is neither a flag nor a flag's value");
        if let Some(Given { setting, value: None, .. }) = self.words.given.last()
            && let Ok(on) = parse_bool(&word.to_string_lossy())
        {
            message += &format!("; to set a boolean, write {}={on}", setting.flag());
        }
        Stop::Bad(message)
    }
}

fn dashed(name: &str) -> String {
    name.replace('_', "-")
}
