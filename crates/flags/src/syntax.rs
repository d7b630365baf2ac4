//! Go's command lines and environments, on top of clap.
//!
//! We split the words by Go's rules (`words`), add the variables, and hand clap one
//! canonical `--name=value` for each value (`setting`). Clap keeps the types, the
//! defaults and the relations between settings.

mod help;
mod setting;
mod words;

use std::ffi::OsString;
use std::fmt;
use std::io::{self, Write};

use clap::Command;
use clap::error::ErrorKind;

use self::setting::{Given, Setting};
use self::words::{Stop, Words};

/// The rules by which a [`clap::Parser`] struct is filled.
///
/// Under each of them:
///
/// - A `bool` field may default to true. Bare, its flag means true; it takes a value only with `=`.
/// - A word that is neither a flag nor its value is an error, unless a field takes such words.
/// - Integers are Go's: `0x1f`, `017`, `1_000`.
/// - The last repeat of a flag wins, except that a `Vec` collects.
/// - A flag beats its `env` variable, and an empty variable counts as unset.
/// - A field with `env` and no flag name comes from the environment alone.
/// - The value of a `hide_env_values` field appears in no message.
///
/// A flag takes one value, and there are no subcommands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Syntax {
    /// Go's `flag` package: one dash or two, and flags end at the first operand.
    Go,
    /// pflag: two dashes for names, one for letters, and operands may come between.
    Pflag,
    /// pflag with `_` and `-` alike in names, as in Kubernetes' own components.
    PflagNormalized,
    /// Variables, as viper reads them. A field without `env` has the variable of its name in upper
    /// case, and a `Vec` splits on white space. One with `help_heading = "Flags"` is a Go flag.
    Env,
}

/// What [`Syntax::try_parse_from`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parsed<T> {
    /// The filled struct.
    pub settings: T,
}

impl Syntax {
    /// Reads the process's arguments and environment.
    ///
    /// Exits with 0 after help, with 2 for a bad flag and with 1 for a bad variable. Under
    /// `--plan`, where 1 says that there are changes, a bad variable gives 2 as well.
    pub fn parse<T: clap::Parser>(self) -> T {
        let args = std::env::args_os().skip(1).collect();
        match self.read(args, &|name| std::env::var_os(name)) {
            Ok(parsed) => parsed.settings,
            Err(error) => error.exit(),
        }
    }

    /// Like [`parse`](Self::parse), but reads only the given arguments, of which the first
    /// is the program's name, and the given environment. It neither prints nor exits.
    ///
    /// # Errors
    ///
    /// For a bad setting, and for a request for help or the version.
    pub fn try_parse_from<T: clap::Parser>(
        self,
        args: impl IntoIterator<Item = impl Into<OsString>>,
        env: &[(&str, &str)],
    ) -> Result<Parsed<T>, SettingsError> {
        let args = args.into_iter().skip(1).map(Into::into).collect();
        self.read(args, &|name| env.iter().rfind(|pair| pair.0 == name).map(|pair| pair.1.into()))
    }

    fn read<T: clap::Parser>(
        self,
        args: Vec<OsString>,
        env: Env,
    ) -> Result<Parsed<T>, SettingsError> {
        let mut names = args.iter().filter_map(|word| word.to_str()?.split('=').next());
        let is_plan = names.any(|name| matches!(name, "-plan" | "--plan"));
        let mut matches =
            self.matches(T::command(), args, env).map_err(|error| match error.code {
                1 if is_plan => SettingsError::flag(error.message),
                _ => error,
            })?;
        let settings = T::from_arg_matches_mut(&mut matches).map_err(|e| from_clap(&e, &[]))?;
        Ok(Parsed { settings })
    }

    fn matches(
        self,
        command: Command,
        args: Vec<OsString>,
        env: Env,
    ) -> Result<clap::ArgMatches, SettingsError> {
        if command.has_subcommands() {
            return Err(SettingsError::flag("Go-style settings cannot have subcommands"));
        }
        let settings: Vec<_> =
            command.get_arguments().filter_map(|arg| Setting::new(arg, self)).collect();
        let room = command.get_arguments().any(|arg| Setting::new(arg, self).is_none());

        let Words { mut given, operands } =
            words::split(self, &settings, args, room).map_err(|stop| {
                match (stop, command.get_version()) {
                    (Stop::Help, _) => SettingsError::info(help::render(&command, &settings, self)),
                    (Stop::Version, Some(_)) => SettingsError::info(command.render_version()),
                    (Stop::Version, None) => SettingsError::flag("unknown flag --version"),
                    (Stop::Bad(message), _) => SettingsError::flag(message),
                }
            })?;
        for setting in &settings {
            if !given.iter().any(|given| given.is_for(setting)) {
                given.extend(setting.read_variable(env, self)?);
            }
        }

        let mut argv = setting::canonical(&settings, &given)?;
        argv.push("--".into());
        argv.extend(operands);
        command
            .no_binary_name(true)
            .disable_help_flag(true)
            .disable_version_flag(true)
            .arg_required_else_help(false)
            .args_override_self(true)
            .mut_args(|arg| Setting::new(&arg, self).map_or(arg, |setting| setting.for_clap()))
            .try_get_matches_from(argv)
            .map_err(|error| {
                // Clap's words would quote secrets, and call a variable a flag.
                given
                    .iter()
                    .find_map(Given::refusal)
                    .unwrap_or_else(|| from_clap(&error, &settings))
            })
    }
}

type Env<'a> = &'a dyn Fn(&str) -> Option<OsString>;

/// Words clap's complaints about several settings, such as a conflict, on one line.
fn from_clap(error: &clap::Error, settings: &[Setting]) -> SettingsError {
    if error.kind() == ErrorKind::InvalidUtf8 {
        return SettingsError::flag("an argument is not UTF-8");
    }
    let text = error.to_string();
    let text = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    let mut text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut code = 2;
    for variable in settings.iter().filter_map(Setting::only_variable) {
        let as_flag = format!("--{variable}[=<{variable}>]");
        if text.contains(&as_flag) {
            (text, code) = (text.replace(&as_flag, variable), 1);
        }
    }
    SettingsError { message: text, code }
}

/// Why a program should not start: a bad setting, or a request for help.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingsError {
    message: String,
    code: i32,
}

impl SettingsError {
    fn info(message: String) -> Self {
        Self { message, code: 0 }
    }

    fn variable(message: String) -> Self {
        Self { message, code: 1 }
    }

    fn flag(message: impl Into<String>) -> Self {
        Self { message: message.into(), code: 2 }
    }

    /// 0 for help or the version, 1 for a bad variable, 2 for a bad flag.
    ///
    /// ```
    /// # use kube_manager_flags::Syntax;
    /// #[derive(clap::Parser, Debug)]
    /// struct Args {}
    ///
    /// let error = Syntax::Go.try_parse_from::<Args>(["operator", "-what"], &[]).unwrap_err();
    /// assert_eq!(error.exit_code(), 2);
    /// ```
    pub fn exit_code(&self) -> i32 {
        self.code
    }

    /// Prints the message and ends the process with [`exit_code`](Self::exit_code).
    pub fn exit(&self) -> ! {
        // A closed pipe is no reason to panic.
        let _ = match self.code {
            0 => writeln!(io::stdout(), "{}", self.message.trim_end()),
            _ => writeln!(io::stderr(), "error: {self}\nRun with --help to see all settings."),
        };
        std::process::exit(self.code)
    }
}

impl fmt::Display for SettingsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for SettingsError {}
