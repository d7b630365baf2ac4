//! One field of the author's struct, and the values given for it.

use std::any::TypeId;
use std::error::Error;
use std::ffi::{OsStr, OsString};

use clap::{Arg, ArgAction, Command};

use super::{Env, SettingsError, Syntax};
use crate::value::parse_integer;
use crate::{FeatureGates, InvalidValue, parse_bool};

pub(super) struct Setting {
    pub(super) arg: Arg,
    pub(super) variable: Option<String>,
    pub(super) is_flag: bool,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Boolean,
    Integer,
    Gates,
    /// Takes no value at all: a counter, or the author's own help or version flag.
    Bare,
    Other,
}

const INTEGERS: [TypeId; 10] = [
    TypeId::of::<i8>(),
    TypeId::of::<i16>(),
    TypeId::of::<i32>(),
    TypeId::of::<i64>(),
    TypeId::of::<isize>(),
    TypeId::of::<u8>(),
    TypeId::of::<u16>(),
    TypeId::of::<u32>(),
    TypeId::of::<u64>(),
    TypeId::of::<usize>(),
];

impl Setting {
    /// `None` for a positional argument, which is left to clap.
    pub(super) fn new(arg: &Arg, syntax: Syntax) -> Option<Self> {
        let name = arg.get_long().unwrap_or(arg.get_id().as_str());
        let variable = arg.get_env().map(|variable| variable.to_string_lossy().into_owned());
        let is_variable = syntax == Syntax::Env && arg.get_help_heading() != Some("Flags");
        let variable =
            variable.or_else(|| is_variable.then(|| name.to_uppercase().replace('-', "_")));
        let is_flag = !is_variable && !arg.is_positional();
        let type_id = arg.get_value_parser().type_id();
        let kind = match arg.get_action() {
            ArgAction::SetTrue | ArgAction::SetFalse => Kind::Boolean,
            action if !action.takes_values() => Kind::Bare,
            _ if type_id == TypeId::of::<bool>() => Kind::Boolean,
            _ if type_id == TypeId::of::<FeatureGates>() => Kind::Gates,
            _ if INTEGERS.iter().any(|integer| type_id == *integer) => Kind::Integer,
            _ => Kind::Other,
        };
        (is_flag || variable.is_some()).then(|| Self { arg: arg.clone(), variable, is_flag, kind })
    }

    /// The variable of a setting that has no flag.
    pub(super) fn only_variable(&self) -> Option<&str> {
        self.variable.as_deref().filter(|_| !self.is_flag)
    }

    /// Whether the flag takes the next word if it has no `=`.
    pub(super) fn needs_value(&self) -> bool {
        let optional = self.arg.get_num_args().is_some_and(|range| range.min_values() == 0);
        let switch = self.kind == Kind::Boolean && !self.is_list();
        !(optional || switch || self.kind == Kind::Bare)
    }

    fn is_list(&self) -> bool {
        matches!(self.arg.get_action(), ArgAction::Append)
    }

    /// The long name by which clap knows the setting.
    fn key(&self) -> &str {
        self.only_variable().or(self.arg.get_long()).unwrap_or(self.arg.get_id().as_str())
    }

    pub(super) fn flag(&self) -> String {
        match (self.arg.get_long(), self.arg.get_short()) {
            (None, Some(letter)) => format!("-{letter}"),
            _ => format!("--{}", self.key()),
        }
    }

    /// The argument with Go's idea of its type.
    pub(super) fn for_help(&self) -> Arg {
        let arg = self.arg.clone().hide_env_values(true);
        let has_default = !arg.get_default_values().is_empty();
        let arg = match (self.kind, self.arg.get_action()) {
            (Kind::Boolean, action) if !self.is_list() => {
                let arg = match action {
                    ArgAction::SetTrue if !has_default => arg.default_value("false"),
                    ArgAction::SetFalse if !has_default => arg.default_value("true"),
                    _ => arg,
                };
                arg.action(ArgAction::Set)
                    .value_parser(clap::value_parser!(bool))
                    .num_args(0..=1)
                    .require_equals(true)
                    .value_name("BOOL")
                    .hide_possible_values(true)
            }
            (Kind::Gates, _) if !has_default => {
                arg.required(false).default_value("").hide_default_value(true)
            }
            _ => arg,
        };
        if self.arg.is_hide_env_values_set() { arg.hide_default_value(true) } else { arg }
    }

    /// The argument that reads what [`canonical`] writes, and not the environment.
    pub(super) fn for_clap(&self) -> Arg {
        let arg = self.for_help().env(None).long(self.key().to_owned());
        match (self.kind, self.only_variable()) {
            (Kind::Bare, _) => arg,
            (_, Some(name)) => arg.num_args(0..=1).require_equals(true).value_name(name.to_owned()),
            _ if self.is_list() => arg.num_args(0..=1).require_equals(true),
            _ => arg,
        }
    }

    pub(super) fn read_variable(
        &self,
        env: Env,
        syntax: Syntax,
    ) -> Result<Vec<Given<'_>>, SettingsError> {
        let Some(name) = self.variable.as_deref() else { return Ok(Vec::new()) };
        let given = |value| Given { setting: self, value: Some(value), variable: Some(name) };
        let Some(value) = env(name).filter(|value| !value.is_empty()) else {
            if self.for_help().is_required_set() {
                return Err(if self.is_flag {
                    SettingsError::flag(format!("{} or {name} must be set", self.flag()))
                } else {
                    SettingsError::variable(format!("{name} must be set"))
                });
            }
            return Ok(Vec::new());
        };
        Ok(match value.to_str() {
            Some(list) if syntax == Syntax::Env && self.is_list() => {
                list.split_whitespace().map(|item| given(item.into())).collect()
            }
            _ => vec![given(value)],
        })
    }
}

/// One mention of a setting.
pub(super) struct Given<'a> {
    pub(super) setting: &'a Setting,
    pub(super) value: Option<OsString>,
    /// Where it came from, if not from a flag.
    pub(super) variable: Option<&'a str>,
}

impl Given<'_> {
    pub(super) fn is_for(&self, setting: &Setting) -> bool {
        self.setting.arg.get_id() == setting.arg.get_id()
    }

    /// The value as Rust's parsers spell it.
    fn spelled(&self) -> Result<Option<OsString>, InvalidValue> {
        let Setting { arg, kind, .. } = self.setting;
        let inverted = matches!(arg.get_action(), ArgAction::SetFalse);
        let Some(value) = &self.value else {
            return Ok((*kind == Kind::Boolean).then(|| (!inverted).to_string().into()));
        };
        let delimiter = arg.get_value_delimiter();
        if value.is_empty() && delimiter.is_some() && self.setting.is_list() {
            return Ok(None);
        }
        let respell = |item: &str| match kind {
            Kind::Boolean => parse_bool(item.trim()).map(|on| (on != inverted).to_string()),
            _ => parse_integer(item.trim()).map(|number| number.to_string()),
        };
        match kind {
            Kind::Bare => Err(InvalidValue::new("it takes no value")),
            Kind::Gates | Kind::Other => Ok(Some(value.clone())),
            Kind::Boolean | Kind::Integer => {
                let text = value.to_string_lossy();
                let items = text.split(|c| Some(c) == delimiter).map(respell);
                let items = items.collect::<Result<Vec<_>, _>>()?;
                Ok(Some(items.join(&String::from_iter(delimiter)).into()))
            }
        }
    }

    /// The error for this value, if the field's own parser refuses it.
    pub(super) fn refusal(&self) -> Option<SettingsError> {
        let arg = &self.setting.arg;
        let alone = Arg::new("value")
            .long("value")
            .value_parser(arg.get_value_parser().clone())
            .value_delimiter(arg.get_value_delimiter())
            .ignore_case(arg.is_ignore_case_set());
        let word = assignment("value", Some(&self.spelled().ok()??));
        let error =
            Command::new("").no_binary_name(true).arg(alone).try_get_matches_from([word]).err()?;

        let choices = arg.get_possible_values();
        let choices: Vec<_> =
            choices.iter().filter(|choice| !choice.is_hide_set()).map(|c| c.get_name()).collect();
        let cause = match error.source() {
            _ if arg.is_hide_env_values_set() => {
                "the cause could quote it, and it is secret".into()
            }
            Some(cause) => cause.to_string(),
            None if !choices.is_empty() => format!("expected one of {}", choices.join(", ")),
            None if self.value.as_ref().is_some_and(|value| value.is_empty()) => {
                "it is empty".into()
            }
            None => error.kind().to_string(),
        };
        Some(self.invalid(&cause))
    }

    fn invalid(&self, cause: &str) -> SettingsError {
        let shown = self.value.as_ref().filter(|_| !self.setting.arg.is_hide_env_values_set());
        let value = shown.map(|value| format!(" {}", quoted(value))).unwrap_or_default();
        let message = |name: &str| format!("invalid value{value} for {name}: {cause}");
        match self.variable {
            Some(name) => SettingsError::variable(message(name)),
            None => SettingsError::flag(message(&self.setting.flag())),
        }
    }
}

/// The words that tell clap what was given.
pub(super) fn canonical(
    settings: &[Setting],
    given: &[Given],
) -> Result<Vec<OsString>, SettingsError> {
    let mut words = Vec::new();
    for given in given.iter().filter(|given| given.setting.kind != Kind::Gates) {
        let value = given.spelled().map_err(|cause| given.invalid(&cause.to_string()))?;
        words.push(assignment(given.setting.key(), value.as_deref()));
    }
    for gates in settings.iter().filter(|setting| setting.kind == Kind::Gates) {
        let lists = given.iter().filter(|given| given.is_for(gates));
        let lists: Vec<_> = lists.filter_map(|given| given.value.as_deref()).collect();
        if !lists.is_empty() {
            words.push(assignment(gates.key(), Some(&lists.join(OsStr::new(",")))));
        }
    }
    Ok(words)
}

fn assignment(key: &str, value: Option<&OsStr>) -> OsString {
    let mut word = OsString::from(format!("--{key}"));
    if let Some(value) = value {
        word.extend([OsStr::new("="), value]);
    }
    word
}

/// A user's text for a message: quoted, escaped and short.
fn quoted(text: &OsStr) -> String {
    let text = text.to_string_lossy();
    let start = &text[..text.floor_char_boundary(100)];
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}
