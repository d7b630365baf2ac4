use std::io::ErrorKind;
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use kube_manager_flags::{Address, Feature, FeatureGates, GoDuration, Syntax};
use proptest::prelude::*;

#[test]
fn durations_read_and_print_as_in_go() {
    for (text, printed) in [
        ("0", "0s"),
        ("-0", "0s"),
        ("300s", "5m0s"),
        ("+1.5h", "1h30m0s"),
        ("-.5s", "-500ms"),
        ("10.s", "10s"),
        ("1s1h", "1h0m1s"),
        ("1500ns", "1.5µs"),
        ("1us1μs1µs", "3µs"),
        ("100.9ns", "100ns"),
        ("60.010s", "1m0.01s"),
        ("9223372036854775807ns", "2562047h47m16.854775807s"),
        ("-9223372036854775808ns", "-2562047h47m16.854775808s"),
    ] {
        assert_eq!(text.parse::<GoDuration>().unwrap().to_string(), printed);
    }
    for text in ["", "-", "5", "00", "1d", "s", ".s", "1.2.3s", "1h-5m", "1 s", "2562048h"] {
        assert!(text.parse::<GoDuration>().is_err(), "{text}");
    }
    assert_eq!("-1s".parse::<GoDuration>().unwrap().get(), Duration::ZERO);
}

#[test]
fn addresses_read_as_in_go() {
    for text in ["0", ":8080", ":0", "127.0.0.1:1", "[::1]:65535", "[fe80::1%eth0]:1", "a-b.c:80"] {
        assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
    }
    for text in ["8080", "host", "host:", ":65536", "::1:80", "[::1]", "[a]:1", "http://a:1"] {
        assert!(text.parse::<Address>().is_err(), "{text}");
    }
    for text in ["0", ""] {
        let off: Address = text.parse().unwrap();
        assert!(off.is_off() && off.bind().unwrap().is_none());
    }
}

#[test]
fn a_port_is_exclusive_while_open_and_free_at_once_after() {
    let listener = "localhost:0".parse::<Address>().unwrap().bind().unwrap().unwrap();
    let bound = listener.local_addr().unwrap();
    assert_eq!(bound.ip().to_string(), "127.0.0.1");

    let error = Address::from(bound).bind().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AddrInUse);
    assert!(error.to_string().starts_with(&format!("cannot listen on {bound}: ")), "{error}");

    // Closing first leaves the server's end of the connection lingering on the port.
    let client = TcpStream::connect(bound).unwrap();
    listener.set_nonblocking(false).unwrap();
    drop((listener.accept().unwrap(), client, listener));
    Address::from(bound).bind().unwrap().unwrap();
}

const A: Feature = Feature::alpha("A");
const B: Feature = Feature::beta("B");
const LOCKED: Feature = Feature::stable("Locked");

#[derive(clap::Parser, Debug)]
struct Gated {
    #[arg(long, value_parser = FeatureGates::new([A, B, LOCKED]))]
    gates: FeatureGates,
}

fn gates(lists: &[&str]) -> Result<[bool; 3], String> {
    let argv = [""].into_iter().chain(lists.iter().flat_map(|list| ["--gates", list]));
    let parsed = Syntax::Pflag.try_parse_from::<Gated>(argv, &[]).map_err(|e| e.to_string())?;
    Ok([A, B, LOCKED].map(|feature| parsed.settings.gates.enabled(feature)))
}

#[test]
fn gates_add_up_and_a_name_beats_its_stage() {
    assert_eq!(gates(&[]), Ok([false, true, true]));
    assert_eq!(gates(&[" A = true ,", "B=false,Locked=true"]), Ok([true, false, true]));
    assert_eq!(gates(&["AllAlpha=true,AllBeta=false"]), Ok([true, false, true]));
    assert_eq!(gates(&["A=false", "AllAlpha=true"]), Ok([false, true, true]));
}

#[test]
fn a_bad_gate_is_named() {
    for (list, cause) in [
        ("C=true", r#"unknown feature gate "C"; there are A, B, Locked, AllAlpha, AllBeta"#),
        ("A", "feature gate A needs =true or =false"),
        ("A=on", "feature gate A needs =true or =false"),
        ("Locked=false", "feature gate Locked is locked to true"),
    ] {
        assert_eq!(gates(&[list]), Err(format!("invalid value {list:?} for --gates: {cause}")));
    }
    let help = Syntax::Pflag.try_parse_from::<Gated>(["", "-h"], &[]).unwrap_err().to_string();
    assert!(help.contains("A=true|false: false by default"), "{help}");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_printed_duration_reads_back(nanos in 0..=i64::MAX as u64, shift in 0..63) {
        let duration = Duration::from_nanos(nanos >> shift);
        let printed = GoDuration::from(duration).to_string();
        prop_assert_eq!(printed.parse::<GoDuration>().unwrap().get(), duration);
    }

    #[test]
    fn any_duration_is_refused_or_stable(text in "[-+]?([0-9]{0,45}\\.?[0-9]{0,45}(h|ms|µs|é)?){0,3}") {
        if let Ok(duration) = text.parse::<GoDuration>() {
            prop_assert_eq!(duration.to_string().parse(), Ok(duration));
        }
    }

    #[test]
    fn any_address_is_refused_or_stable(text in "[\\[\\]:%a1.é ]{0,6}:?[0-9]{0,6}", socket: SocketAddr) {
        if let Ok(address) = text.parse::<Address>() {
            prop_assert_eq!(address.to_string().parse(), Ok(address));
        }
        prop_assert_eq!(socket.to_string().parse(), Ok(Address::from(socket)));
    }

    #[test]
    fn any_list_of_gates_is_refused_by_name_or_its_last_word_wins(list in "((A|B|Locked|é| )=?(true|0|x)?,){0,3}") {
        match gates(&[&list]) {
            Ok([a, ..]) => prop_assert_eq!(a, list.rfind("A=true") > list.rfind("A=0")),
            Err(error) => prop_assert!(error.contains("feature gate"), "{}", error),
        }
    }
}
