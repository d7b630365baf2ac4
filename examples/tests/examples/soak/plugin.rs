//! The credential plugin of both replicas, which can be made slow or hang.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use kube_manager_testkit::{FaultProxy, Process, User};
use serde_json::json;
use tempfile::TempDir;

/// Short, so that a refresh is never far off.
const TOKEN_LIFE: Duration = Duration::from_secs(30);

/// A file `delay-<pid>` holds the seconds that the next run for that process takes.
const SCRIPT: &str = r#"
    cd "$0"
    if mv delay-$PPID taken-$PPID 2>/dev/null; then sleep "$(cat taken-$PPID)"; fi
    cat credential"#;

pub(super) struct Plugin(TempDir);

impl Plugin {
    pub(super) fn new(proxy: &FaultProxy, user: &User) -> Result<Self> {
        let plugin = Self(tempfile::tempdir()?);
        let (dir, token) = (plugin.0.path().to_owned(), user.token().to_owned());
        let api_version = "client.authentication.k8s.io/v1";
        let exec = json!({
            "apiVersion": api_version, "interactiveMode": "Never",
            "command": "/bin/sh", "args": ["-c", SCRIPT, dir],
        });
        let kubeconfig = fs::read_to_string(proxy.kubeconfig(user)?)?;
        let kubeconfig = kubeconfig.replace(&format!("token: {token:?}"), &format!("exec: {exec}"));
        assert!(!kubeconfig.contains(&token));
        fs::write(plugin.kubeconfig(), kubeconfig)?;

        // A shell has no portable way to add to the time.
        let renew = move || {
            let expiry = (Timestamp::now() + TOKEN_LIFE).strftime("%FT%TZ").to_string();
            let status = json!({"token": token, "expirationTimestamp": expiry});
            let all =
                json!({"apiVersion": api_version, "kind": "ExecCredential", "status": status});
            fs::write(dir.join("next"), all.to_string())?;
            fs::rename(dir.join("next"), dir.join("credential"))
        };
        renew()?;
        tokio::spawn(async move {
            while renew().is_ok() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
        Ok(plugin)
    }

    pub(super) fn kubeconfig(&self) -> PathBuf {
        self.0.path().join("kubeconfig")
    }

    pub(super) fn delay_next_run(&self, replica: &Process, delay: Duration) -> Result<()> {
        fs::write(self.0.path().join("delay"), delay.as_secs().to_string())?;
        Ok(fs::rename(self.0.path().join("delay"), self.order_for(replica))?)
    }

    /// Whether the delayed run has begun.
    pub(super) fn has_run(&self, replica: &Process) -> bool {
        !self.order_for(replica).exists()
    }

    fn order_for(&self, replica: &Process) -> PathBuf {
        self.0.path().join(format!("delay-{}", replica.pid()))
    }
}
