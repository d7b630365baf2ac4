use std::net::IpAddr;
use std::path::PathBuf;

use kube_manager_flags::Syntax::{self, Env, Go, Pflag, PflagNormalized};
use kube_manager_flags::{ComponentLogFlags, GoDuration, KlogFlags, Parsed, SettingsError};
use proptest::prelude::*;

/// Keeps widgets.
#[derive(clap::Parser, Debug)]
#[command(name = "widgets", version = "1.2.3")]
struct Args {
    /// Hold the Lease
    #[arg(long, default_value_t = true)]
    leader_elect: bool,
    #[arg(long, short)]
    insecure: bool,
    #[arg(long, default_value = "default", env = "POD_NAME")]
    name: String,
    #[arg(long, default_value_t = 10)]
    workers: i64,
    #[arg(long)]
    port: Option<u16>,
    #[arg(long)]
    period: Option<GoDuration>,
    #[arg(long)]
    network: Vec<String>,
    #[arg(long, value_delimiter = ',', default_value = "1")]
    sizes: Vec<u8>,
    #[arg(long, env = "TOKEN", hide_env_values = true, value_parser = token)]
    token: Option<String>,
    #[arg(long, conflicts_with = "port")]
    path: Option<PathBuf>,
    /// Where the hub is
    #[arg(env = "HUB_IP")]
    hub: Option<IpAddr>,
    #[command(flatten)]
    klog: KlogFlags,
}

fn token(text: &str) -> Result<String, String> {
    text.strip_prefix("ok-").map(str::to_owned).ok_or(format!("{text} is no token"))
}

type Vars<'a> = &'a [(&'a str, &'a str)];

fn read<T: clap::Parser>(
    syntax: Syntax,
    line: &str,
    env: Vars,
) -> Result<Parsed<T>, SettingsError> {
    syntax.try_parse_from(["widgets"].into_iter().chain(line.split_terminator(' ')), env)
}

fn args(syntax: Syntax, line: &str) -> Args {
    read(syntax, line, &[]).unwrap().settings
}

#[test]
fn booleans_follow_go() {
    for syntax in [Go, Pflag] {
        for (line, expected) in [
            ("", (true, false)),
            ("--leader-elect --insecure", (true, true)),
            ("--leader-elect=F --insecure=1", (false, true)),
            ("--leader-elect=false --leader-elect -i -i=false", (true, false)),
        ] {
            let args = args(syntax, line);
            assert_eq!((args.leader_elect, args.insecure), expected, "{syntax:?} {line}");
        }
    }
}

#[test]
fn a_stray_word_is_an_error() {
    let stray = |position| format!("argument {position} is neither a flag nor a flag's value");
    let hint = "to set a boolean, write --leader-elect=false";
    for syntax in [Go, Pflag, PflagNormalized] {
        for (line, message) in [
            ("--leader-elect false", format!("{}; {hint}", stray(2))),
            ("--leader-elect false --workers=3", format!("{}; {hint}", stray(2))),
            ("/manager --workers=3", stray(1)),
            ("--network a b", stray(3)),
            ("--workers=3 -", stray(2)),
            ("\u{2013}workers=3", stray(1)),
            ("-- --workers=3", "no argument may follow --".into()),
        ] {
            let error = read::<Args>(syntax, line, &[]).unwrap_err();
            assert_eq!((error.to_string(), error.exit_code()), (message, 2), "{syntax:?} {line}");
        }
        assert_eq!(args(syntax, "--workers=3 --").workers, 3);
    }
    let error = read::<Viper>(Env, "--shared-ip=false", &[("TENANT", "t")]).unwrap_err();
    assert!(error.exit_code() == 2 && error.to_string().contains("takes no arguments"), "{error}");
}

#[test]
fn an_empty_argument_is_an_error_only_where_go_would_drop_what_follows() {
    let workers = |syntax: Syntax, argv: [&str; 3]| {
        syntax.try_parse_from::<Args>(argv, &[]).ok().map(|parsed| parsed.settings.workers)
    };
    assert_eq!(workers(Go, ["widgets", "--workers=3", ""]), Some(3));
    assert_eq!(workers(Pflag, ["widgets", "", "--workers=3"]), Some(3));
    assert_eq!(workers(Go, ["widgets", "", "--workers=3"]), None);
}

#[test]
fn declared_operands_are_kept() {
    #[derive(clap::Parser)]
    struct Copy {
        #[arg(long)]
        version: String,
        files: Vec<String>,
    }
    let go = read::<Copy>(Go, "-version 1.34 a --b", &[]).unwrap();
    assert_eq!((&*go.settings.version, go.settings.files.join(" ")), ("1.34", "a --b".into()));
}

#[test]
fn lists_collect() {
    let given = args(Pflag, "--network a,b --sizes=0x10,2 --network=c --sizes 3");
    assert_eq!((given.network, given.sizes), (vec!["a,b".into(), "c".into()], vec![16, 2, 3]));
    assert_eq!((args(Pflag, "").sizes, args(Pflag, "--sizes=").sizes), (vec![1], vec![]));
}

#[test]
fn every_klog_flag_is_accepted() {
    let line = "-add_dir_header -alsologtostderr -logtostderr=false -one_output -skip_headers \
        -skip_log_headers -log_backtrace_at=a.go:1 -log_dir /x -log_file= -log_file_max_size 9 \
        -stderrthreshold INFO -vmodule a=1 -v 4";
    assert_eq!(args(Go, line).klog.logging().build(std::io::sink).1.get(), "debug");
    for line in ["-v=6", "-v 6", "-v6", "--v=6", "-iv6", "--add-dir-header --leader_elect -v6"] {
        let level = args(PflagNormalized, line).klog.logging().build(std::io::sink).1;
        assert_eq!(level.get(), "trace", "{line}");
    }
}

#[test]
fn every_component_base_flag_is_accepted() {
    #[derive(clap::Parser)]
    struct Component {
        #[command(flatten)]
        log: ComponentLogFlags,
    }
    let line = "--logging_format=json --log-flush-frequency 5s --vmodule= --log-text-split-stream \
        --log-json-split-stream --log-text-info-buffer-size=1Ki --log-json-info-buffer-size 0";
    let log = read::<Component>(PflagNormalized, line, &[]).unwrap().settings.log;
    let capture = crate::Capture::new(log.logging());
    tracing::info!("hello");
    assert!(capture.take().starts_with("{\"ts\""));
}

#[test]
fn a_bad_flag_names_itself_and_exits_2() {
    for (syntax, line, message) in [
        (Go, "-nope=secret", "unknown flag --nope"),
        (Go, "---name=a", "unknown flag ---name"),
        (Go, "--HUB_IP=::1", "unknown flag --HUB_IP"),
        (Pflag, "--leader_elect", "unknown flag --leader_elect; did you mean --leader-elect?"),
        (Pflag, "-workers=1", "unknown flag -w; --workers needs two dashes"),
        (Go, "-name", "--name needs a value"),
        (Go, "-insecure=yes", r#"invalid value "yes" for --insecure: expected true or false"#),
        (Go, "-insecure=", r#"invalid value "" for --insecure: expected true or false"#),
        (Go, "-workers=1.5", r#"invalid value "1.5" for --workers: expected a whole number"#),
        (Go, "-port 0x10000", r#"invalid value "0x10000" for --port: 65536 is not in 0..=65535"#),
        (Go, "-period=5 -period=5s", r#"invalid value "5" for --period: expected a duration"#),
        (Go, "-path=a -port=1", "the argument '--path <PATH>' cannot be used with '--port <PORT>'"),
    ] {
        let error = read::<Args>(syntax, line, &[]).unwrap_err();
        assert!(error.to_string().starts_with(message), "{line}: {error}");
        assert_eq!(error.exit_code(), 2, "{line}");
    }
}

#[test]
fn a_secret_is_never_echoed() {
    let cases: [(&[&str], Vars); 6] = [
        (&["", "--token=hunter2"], &[]),
        (&["", "--token hunter2"], &[]),
        (&["", "--tokn=hunter2"], &[]),
        (&["", "--insecure", "hunter2"], &[]),
        (&[""], &[("TOKEN", "hunter2")]),
        (&["", "--help"], &[("TOKEN", "hunter2")]),
    ];
    for (argv, env) in cases {
        let said = Go.try_parse_from::<Args>(argv, env).unwrap_err().to_string();
        assert!(!said.is_empty() && !said.contains("hunter2"), "{argv:?}: {said}");
    }
}

#[test]
fn a_flag_beats_its_variable_and_empty_is_unset() {
    let name = |line, value| read::<Args>(Go, line, &[("POD_NAME", value)]).unwrap().settings.name;
    assert_eq!([name("", "a"), name("-name=b", "a"), name("", "")], ["a", "b", "default"]);
    let hub = read::<Args>(Go, "", &[("HUB_IP", "::1")]).unwrap().settings.hub;
    assert_eq!(hub, "::1".parse().ok());
}

#[derive(clap::Parser, Debug)]
struct Viper {
    /// Whose databases these are
    tenant: String,
    #[arg(default_value_t = true)]
    shared_ip: bool,
    #[arg(long = "port-range-start", default_value_t = 32000)]
    start: u16,
    #[arg(default_value = "::1")]
    ranges: Vec<IpAddr>,
}

#[test]
fn viper_reads_variables_only() {
    let env =
        [("TENANT", "t"), ("SHARED_IP", "F"), ("PORT_RANGE_START", ""), ("RANGES", " ::2\n::3 ")];
    let settings = read::<Viper>(Env, "", &env).unwrap().settings;
    let expected = r#"Viper { tenant: "t", shared_ip: false, start: 32000, ranges: [::2, ::3] }"#;
    assert_eq!(format!("{settings:?}"), expected);
}

#[test]
fn a_bad_variable_names_itself_and_exits_1() {
    for (name, value, message) in [
        ("TENANT", "", "TENANT must be set"),
        ("SHARED_IP", "yes", r#"invalid value "yes" for SHARED_IP: expected true or false"#),
        (
            "PORT_RANGE_START",
            "x",
            r#"invalid value "x" for PORT_RANGE_START: expected a whole number"#,
        ),
        ("RANGES", "::1 x", r#"invalid value "x" for RANGES: invalid IP address syntax"#),
    ] {
        let error = read::<Viper>(Env, "", &[("TENANT", "t"), (name, value)]).unwrap_err();
        assert_eq!((error.to_string(), error.exit_code()), (message.into(), 1));
    }
}

#[test]
fn help_shows_flags_defaults_and_variables() {
    for (syntax, line) in [(Go, "-h"), (Go, "-help"), (Pflag, "-h"), (Pflag, "--help")] {
        let help = read::<Args>(syntax, line, &[]).unwrap_err();
        assert_eq!(help.exit_code(), 0);
        let help = help.to_string();
        assert!(help.starts_with("Keeps widgets"), "{help}");
        for part in
            ["--leader-elect[=<BOOL>]", "[default: true]", "[env: POD_NAME]", "\n  HUB_IP\n"]
        {
            assert!(help.contains(part), "no {part} in {help}");
        }
    }
    let help = read::<Viper>(Env, "--help", &[]).unwrap_err().to_string();
    assert!(
        help.contains("  TENANT\n          Whose databases these are\n          [required]"),
        "{help}"
    );
    assert!(!help.contains("--"), "{help}");
    assert_eq!(read::<Args>(Go, "-version", &[]).unwrap_err().to_string(), "widgets 1.2.3\n");
}

#[cfg(unix)]
#[test]
fn a_path_need_not_be_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let argv = [&b""[..], b"-path=\xff"].map(std::ffi::OsStr::from_bytes);
    let path = Go.try_parse_from::<Args>(argv, &[]).unwrap().settings.path.unwrap();
    assert_eq!(path.as_os_str().as_bytes(), b"\xff");
}

#[test]
fn integers_follow_go() {
    for (text, number) in [("010", 8), ("0_7", 7), ("-0X_fF", -255), ("+1_000", 1000), ("0", 0)] {
        assert_eq!(args(Go, &format!("-workers {text}")).workers, number);
    }
    for text in ["08", "0x", "1__0", "_1", "1_", "0x-1", "--1", "1e3", "9223372036854775808"] {
        assert!(read::<Args>(Go, &format!("-workers {text}"), &[]).is_err(), "{text}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_value_arrives_whole_and_the_last_wins(first in ".*", last in "-{0,2}[a=, ]{0,3}.{0,5}") {
        let (first, joined) = (format!("--name={first}"), format!("--name={last}"));
        for syntax in [Go, Pflag] {
            for argv in [&["", &first, "--name", &last][..], &["", &first, &joined]] {
                prop_assert_eq!(&syntax.try_parse_from::<Args>(argv, &[]).unwrap().settings.name, &last);
            }
        }
    }

    #[test]
    fn any_integer_reads_in_any_base(number: i64) {
        let (sign, n) = (if number < 0 { "-" } else { "" }, number.unsigned_abs());
        for text in [format!("{n}"), format!("{n:#x}"), format!("{n:#o}"), format!("0{n:o}"), format!("{n:#b}")] {
            prop_assert_eq!(args(Go, &format!("-workers={sign}{text}")).workers, number);
        }
    }

    #[test]
    fn any_input_parses_or_fails_on_one_line(
        argv in prop::collection::vec("-{0,3}(i|v|iv|name|port|sizes|period|path|é)?=?(?s:.{0,3})", 0..5),
        value in "(?s:.{0,8})",
    ) {
        for syntax in [Go, Pflag, PflagNormalized, Env] {
            if let Err(error) = syntax.try_parse_from::<Args>(&argv, &[("HUB_IP", &value)]) {
                prop_assert!(error.exit_code() == 0 || error.to_string().lines().count() == 1, "{}", error);
            }
        }
    }
}
