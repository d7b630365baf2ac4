//! The text of `--help`.

use clap::Command;

use super::Syntax;
use super::setting::Setting;

pub(super) fn render(command: &Command, settings: &[Setting], syntax: Syntax) -> String {
    let mut shown = command
        .clone()
        .disable_help_flag(true)
        .disable_version_flag(true)
        .after_help(None)
        .after_long_help(None)
        .mut_args(|arg| match Setting::new(&arg, syntax) {
            Some(setting) if setting.is_flag => setting.for_help(),
            Some(setting) => setting.for_clap().required(false).hide(true),
            None => arg,
        });
    let mut text = shown.render_long_help().to_string().trim().to_owned();

    let variables: String = settings.iter().filter_map(variable).collect();
    if !variables.is_empty() {
        text += &format!("\n\nEnvironment:\n{}", variables.trim_end());
    }
    text += match syntax {
        Syntax::Go => "\n\nFlags take one dash or two. A boolean is turned off by --name=false.",
        Syntax::Pflag | Syntax::PflagNormalized => "\n\nA boolean is turned off by --name=false.",
        Syntax::Env => "\n\nAn empty variable counts as unset. Lists split on white space.",
    };
    if let Some(after) = command.get_after_long_help().or(command.get_after_help()) {
        text += &format!("\n\n{after}");
    }
    text
}

fn variable(setting: &Setting) -> Option<String> {
    let name = setting.only_variable().filter(|_| !setting.arg.is_hide_set())?;
    let arg = setting.for_help();
    let mut lines: Vec<String> = Vec::new();
    if let Some(help) = arg.get_long_help().or(arg.get_help()) {
        lines.extend(help.to_string().lines().map(str::to_owned));
    }
    let defaults: Vec<_> = arg.get_default_values().iter().map(|d| d.to_string_lossy()).collect();
    if arg.is_required_set() {
        lines.push("[required]".into());
    } else if !defaults.is_empty() && !arg.is_hide_default_value_set() {
        lines.push(format!("[default: {}]", defaults.join(" ")));
    }
    let body: String = lines.iter().map(|line| format!("          {line}\n")).collect();
    Some(format!("  {name}\n{body}\n"))
}
