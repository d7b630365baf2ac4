//! kubectl as the oracle: both clients get the same files and variables, and must send the same
//! to the server or both refuse.
//!
//! Every kubeconfig here names a loopback server of the test's own. The proxy variables never
//! apply to `localhost` or 127.0.0.1, so their forms name `LOCALHOST`: it resolves through the
//! hosts file all the same, should a client go direct.

mod forms;
mod pki;
mod site;

use std::{env, fs, os::unix::fs::PermissionsExt, path::Path, process::Output};

use anyhow::{Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use kube_manager_cluster::{Cluster, ClusterConfig};
use kube_manager_testkit::Programs;
use serde_json::Value;
use tokio::process::Command;

use self::{pki::Pair, site::Site};

/// Set where a test runs as our client, in a process of its own that has the form's variables.
const CLIENT: &str = "KUBE_MANAGER_TEST_CLIENT";

/// Files and variables, in which `$PORT`, `$PROXY` and `$CA` are filled in.
#[derive(Clone)]
struct Form {
    name: String,
    files: Vec<(&'static str, String)>,
    /// Applied to the text of `config`.
    encode: fn(String) -> Vec<u8>,
    variables: Vec<(&'static str, &'static str)>,
    serving: Pair,
    /// Also in the file `ca.crt`.
    trusted: String,
    /// What the proxy and the server see, or a part of our error.
    outcome: Result<&'static str, &'static str>,
}

impl Form {
    async fn check(&self, kubectl: &Path) -> Result<()> {
        let (site, home) = (Site::start(&self.serving).await?, tempfile::tempdir()?);
        let fill = |text: &str| {
            text.replace("$PORT", &site.server.port().to_string())
                .replace("$PROXY", &site.proxy.to_string())
                .replace("$CA", &STANDARD.encode(&self.trusted))
        };
        // Apart from the working directory, so that a relative path has one meaning.
        for (name, text) in [("ca.crt", self.trusted.clone())].iter().chain(&self.files) {
            let path = home.path().join("kube").join(name);
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(
                &path,
                if *name == "config" { (self.encode)(fill(text)) } else { fill(text).into() },
            )?;
            fs::set_permissions(&path, fs::Permissions::from_mode(0o700))?;
        }
        let run = async |mut command: Command| -> Result<(Output, String)> {
            command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home.path());
            command.env(CLIENT, "1").env("KUBECONFIG", "kube/config").current_dir(&home);
            command.envs(self.variables.iter().map(|(name, value)| (name, fill(value))));
            Ok((command.stdin(std::process::Stdio::null()).output().await?, site.take_notes()))
        };

        let mut theirs = Command::new(kubectl);
        theirs.arg("version");
        let ours = this_test("both_clients_send_the_same_or_both_refuse")?;
        for (client, command) in [("kubectl", theirs), ("we", ours)] {
            let (output, sent) = run(command).await?;
            let said = String::from_utf8_lossy(&output.stderr);
            let agrees = match self.outcome {
                Ok(expected) => output.status.success() && sent == expected,
                Err(cause) => {
                    let explains = client == "kubectl" || said.contains(cause);
                    !output.status.success() && !sent.contains("Bearer") && explains
                }
            };
            ensure!(agrees, "{client} sent {sent:?} and said {said:?}, not {:?}", self.outcome);
        }
        Ok(())
    }
}

fn this_test(name: &str) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.args(["--exact", &format!("kubectl::{name}")]).arg("--nocapture");
    Ok(command)
}

#[tokio::test]
async fn both_clients_send_the_same_or_both_refuse() -> Result<()> {
    if env::var_os(CLIENT).is_some() {
        let request = http::Request::get("/version").body(Vec::new())?;
        Cluster::infer().await?.client().request_text(request).await?;
        return Ok(());
    }
    // No API server takes part, and older kubectls accept more, such as a negative serial number.
    let programs = tokio::task::spawn_blocking(|| Programs::locate_version("1.34")).await??;
    let (forms, mut failures) = (forms::all()?, Vec::new());
    for form in &forms {
        if let Err(error) = form.check(programs.kubectl()).await {
            failures.push(format!("{}: {error:#}", form.name));
        }
    }
    assert!(failures.is_empty(), "{} of {}:\n{}", failures.len(), forms.len(), failures.join("\n"));
    Ok(())
}

/// kubectl cannot say which way it would go without dialling, so these values are those of Go's
/// `http.ProxyFromEnvironment`. Nothing is dialled or resolved here.
#[tokio::test]
async fn a_server_given_by_url_heeds_the_proxy_variables_as_go_does() -> Result<()> {
    if let Ok(server) = env::var(CLIENT) {
        let kubeconfig = ClusterConfig::for_server(&server)?.connect().await?.kubeconfig()?;
        let kubeconfig: Value = serde_json::from_str(&kubeconfig)?;
        eprint!("{}", kubeconfig["clusters"][0]["cluster"]["proxy-url"]);
        return Ok(());
    }
    for (server, no_proxy, proxied) in [
        ("https://api.example.test", "", true),
        ("https://api.example.test", "other.test,", true),
        ("https://api.example.test", " other.test , EXAMPLE.test ,", false),
        ("https://API.example.test", "api.example.test", false),
        ("https://api.example.test", "ample.test", true),
        ("https://api.example.test", ".example.test", false),
        ("https://api.example.test", "*.example.test", false),
        ("https://example.test", ".example.test", true),
        ("https://example.test", "*.example.test", true),
        ("https://example.test", "*example.test", true),
        ("https://example.test", "other.test,*", false),
        ("https://example.test", "example.test:443", false),
        ("https://example.test:6443", "example.test:443", true),
        ("https://example.test", ":443,/,[,10.0.0.0/99,https://example.test", true),
        ("https://192.0.2.7:6443", "192.0.2.7", false),
        ("https://192.0.2.7:6443", "192.0.2.7:6443", false),
        ("https://192.0.2.7:6443", "192.0.2.7:443", true),
        ("https://192.0.2.7", "192.0.2.0/24", false),
        ("https://192.0.2.7", "192.0.2.1/24", false),
        ("https://192.0.2.7", "192.0.2.0/30", true),
        ("https://192.0.2.7", ".2.7,192.0.2.*", true),
        ("https://[2001:db8::1]", "2001:db8::/32", false),
        ("https://[2001:db8::1]", "2001:db8:0::1", false),
        ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", false),
        ("https://[2001:db8::1]", "[2001:db8::1]:6443", true),
        ("https://localhost", "", false),
        ("https://127.0.0.2", "", false),
        ("https://[::1]", "", false),
        ("http://example.test", "", false),
    ] {
        let mut client = this_test("a_server_given_by_url_heeds_the_proxy_variables_as_go_does")?;
        client.env_clear().env(CLIENT, server).env("NO_PROXY", no_proxy);
        let said = client.env("HTTPS_PROXY", "127.0.0.1:1").output().await?.stderr;
        let expected = if proxied { "\"http://127.0.0.1:1/\"" } else { "null" };
        assert_eq!(String::from_utf8(said)?, expected, "{server} with NO_PROXY={no_proxy}");
    }
    Ok(())
}
