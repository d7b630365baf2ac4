use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use kube_manager_testkit::{
    ControlPlane, Process, Signal, eventually, free_port, http_get, metric,
};

use crate::support::{assert_fails, is_child, rerun};

fn shell(script: &str) -> Result<Process> {
    Process::spawn(Command::new("sh").args(["-c", script]))
}

/// The id and state of each live process whose command line contains `text`.
fn running(text: &str) -> Result<Vec<(String, String)>> {
    let table = Command::new("ps").args(["-Aww", "-o", "pid=,stat=,args="]).output()?.stdout;
    let rows = String::from_utf8_lossy(&table).into_owned();
    let rows = rows.lines().filter(|row| row.contains(text)).map(|row| {
        let mut columns = row.split_whitespace().map(str::to_owned);
        (columns.next().unwrap(), columns.next().unwrap())
    });
    Ok(rows.filter(|(_, state)| !state.starts_with('Z')).collect())
}

#[tokio::test]
async fn a_process_is_frozen_thawed_and_stopped() -> Result<()> {
    let script = "trap 'echo bye >&2; exit 3' TERM; echo ready now; while :; do sleep 0.1; done";
    let process = shell(script)?;
    assert_eq!(process.wait_for_log("ready").await?, "ready now");

    process.signal(Signal::Stop)?;
    eventually("the freeze", async || {
        let ours = (process.pid().to_string(), "T".to_owned());
        let all = running("echo ready now")?;
        ensure!(all.iter().any(|(pid, state)| *pid == ours.0 && state.starts_with(&ours.1)));
        Ok(())
    })
    .await?;
    process.signal(Signal::Term)?;
    assert_eq!(process.exit_status(), None);
    process.signal(Signal::Cont)?;
    assert_eq!(process.wait_exit().await?.code(), Some(3));
    assert_eq!(process.log(), "ready now\nbye\n");
    assert_fails(process.wait_for_log("more").await, &["exited", "bye"]);
    assert_fails(process.signal(Signal::Kill), &["has exited"]);
    Ok(())
}

#[tokio::test]
async fn waits_on_a_process_give_up() -> Result<()> {
    let process = shell("exec sleep 600")?.with_timeout(Duration::from_millis(50));
    assert_fails(process.wait_exit().await, &["still runs"]);
    assert_fails(process.wait_for_log("never").await, &["did not log \"never\""]);
    process.signal(Signal::Kill)?;
    assert_eq!(process.with_timeout(Duration::MAX).wait_exit().await?.signal(), Some(9));
    assert_fails(Process::spawn(&mut Command::new("/no/such")), &["cannot run /no/such"]);
    Ok(())
}

#[tokio::test]
async fn a_panic_prints_the_log() -> Result<()> {
    if is_child() {
        let process = shell("echo last words")?;
        process.wait_exit().await?;
        panic!("on purpose");
    }
    let child = Process::spawn(&mut rerun("process::a_panic_prints_the_log"))?;
    assert!(!child.wait_exit().await?.success());
    assert!(child.log().contains("log of sh ---\nlast words"), "{}", child.log());
    Ok(())
}

#[tokio::test]
async fn nothing_outlives_a_killed_test() -> Result<()> {
    if is_child() {
        let _plane = ControlPlane::builder().garbage_collector().shared().await?;
        // A frozen child with a child of its own, both with the directory in their arguments.
        let script = r#"sh -c 'echo up; sleep 600; :' "$0"; :"#;
        let frozen =
            Process::spawn(Command::new("sh").args(["-c", script]).arg(std::env::temp_dir()))?;
        frozen.wait_for_log("up").await?;
        frozen.signal(Signal::Stop)?;
        println!("all started");
        return std::future::pending().await;
    }
    let temp = tempfile::tempdir()?;
    let marker = temp.path().to_str().unwrap();
    let child =
        Process::spawn(rerun("process::nothing_outlives_a_killed_test").env("TMPDIR", marker))?
            .with_timeout(Duration::from_secs(600));
    child.wait_for_log("all started").await?;
    // Three servers, the directory's watchdog and two shells.
    assert_eq!(running(marker)?.len(), 6);
    assert_eq!(temp.path().read_dir()?.count(), 1);

    child.signal(Signal::Kill)?;
    eventually("the clean-up", async || {
        ensure!(running(marker)?.is_empty(), "still running: {:?}", running(marker)?);
        ensure!(temp.path().read_dir()?.count() == 0, "files are left");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_probe_reads_status_and_body_from_a_free_port() -> Result<()> {
    let port = free_port()?;
    assert_ne!(port, free_port()?);
    let url = format!("http://127.0.0.1:{port}/readyz");
    assert_fails(http_get(&url).await, &["cannot get", &url]);
    assert_fails(http_get("https://127.0.0.1:1").await, &["http://"]);

    let listener = TcpListener::bind(("127.0.0.1", port))?;
    std::thread::spawn(move || {
        let (socket, _) = listener.accept().unwrap();
        BufReader::new(&socket).lines().find(|line| line.as_ref().unwrap().is_empty());
        write!(&socket, "HTTP/1.1 503 No\r\ncontent-length: 7\r\n\r\nnot yet").unwrap();
    });
    let response = http_get(&url).await?;
    assert_eq!((response.status().as_u16(), response.body().as_str()), (503, "not yet"));
    Ok(())
}

#[test]
fn a_metric_is_the_one_sample_that_matches() -> Result<()> {
    let text = "# TYPE up gauge\r\nup 1\r\nup_total{a=\"x\",b=\"1\"} 2e3 17\n\
                up_total{a=\"x\", b=\"2\",} +Inf # {trace=\"t\"} 1\nbad{a=\"} 1\n";
    assert_eq!(metric(text, "up", &[])?, 1.0);
    assert_eq!(metric(text, "up_total", &[("b", "1")])?, 2000.0);
    assert_eq!(metric(text, "up_total", &[("b", "2"), ("a", "x")])?, f64::INFINITY);
    assert_fails(metric(text, "up_total", &[("a", "x")]), &["2 samples"]);
    assert_fails(metric(text, "up_total", &[("a", "y")]), &["0 samples", "b=\"1\""]);
    assert_fails(metric(text, "down", &[]), &["no sample named down"]);
    assert_fails(metric(text, "bad", &[]), &["malformed"]);
    Ok(())
}

#[test]
fn any_label_value_is_read_back_and_no_torn_sample_is() {
    let mut random = fastrand::Rng::with_seed(11);
    let alphabet = ['"', '\\', '\n', 'n', ',', '{', '}', '=', ' ', '#', 'é'];
    for _ in 0..2000 {
        let label: String =
            (0..random.usize(..8)).filter_map(|_| random.choice(alphabet)).collect();
        let escaped = label.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        let (head, value) = (format!("m{{k=\"{escaped}\",z=\"\"}}"), random.f64());
        assert_eq!(metric(&format!("{head} {value}"), "m", &[("k", &label)]).unwrap(), value);
        let torn: String = head.chars().take(random.usize(..head.len())).collect();
        assert!(metric(&torn, "m", &[]).is_err(), "{torn}");
    }
}
