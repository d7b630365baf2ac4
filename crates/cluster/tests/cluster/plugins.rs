//! Credential plugins that are slow, hang, fail or repeat themselves.

use std::{fs, time::Duration};

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::ConfigMap;
use kube_manager_cluster::{Cluster, ClusterConfig, internal};
use kube_manager_testkit::{User, eventually};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::*;

/// A shell script that counts its runs, does what a test has put first, and prints a credential.
struct Plugin(tempfile::TempDir);

impl Plugin {
    fn issuing(status: Value) -> Result<Self> {
        let plugin = Self(tempfile::tempdir()?);
        plugin.first("")?;
        plugin.issue(status)?;
        Ok(plugin)
    }

    fn issue(&self, status: Value) -> Result<()> {
        self.put("credential", &json!({"kind": "ExecCredential", "status": status}).to_string())
    }

    fn first(&self, script: &str) -> Result<()> {
        self.put("first", script)
    }

    /// The next run hangs, in a child of the script.
    fn hang_once(&self) -> Result<()> {
        self.first("if mkdir hung 2>/dev/null; then sleep 600 & echo $! > child; wait; fi")
    }

    fn put(&self, name: &str, text: &str) -> Result<()> {
        fs::write(self.0.path().join("new"), text)?;
        Ok(fs::rename(self.0.path().join("new"), self.0.path().join(name))?)
    }

    fn runs(&self) -> usize {
        fs::read(self.0.path().join("runs")).unwrap_or_default().len()
    }

    async fn hanging_child(&self) -> Result<String> {
        eventually("the plugin to hang", async || {
            let child = fs::read_to_string(self.0.path().join("child"))?;
            Ok(child.strip_suffix('\n').context("half written")?.to_owned())
        })
        .await
    }

    fn config(&self, env: &Env, mut config: kube::Config) -> Result<ClusterConfig> {
        let script = "cd \"$0\"; echo >> runs; . ./first; cat credential";
        let exec = json!({"command": "sh", "args": ["-c", script, self.0.path()]});
        config.auth_info = object(json!({"exec": exec}))?;
        Ok(ClusterConfig::from(config).name(&env.namespace))
    }

    fn through_proxy(&self, env: &Env) -> Result<ClusterConfig> {
        self.config(env, env.proxy.config(&env.plane.admin()))
    }
}

fn token(user: &User, seconds_left: i64) -> Value {
    let expires = Timestamp::now() + SignedDuration::from_secs(seconds_left);
    json!({"token": user.token(), "expirationTimestamp": expires.to_string()})
}

async fn user(env: &Env) -> Result<User> {
    env.plane.user("plugged").allow_in(&env.namespace, "", &["configmaps"], &["*"]).await
}

async fn read(cluster: &Cluster) -> kube_manager_cluster::Result<()> {
    cluster.list::<ConfigMap>().await.map(drop)
}

async fn ends(process: &str) -> Result<()> {
    eventually("the plugin's child to be killed", async || {
        let status = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
        ensure!(status.is_empty() || status.contains(") Z "), "{status}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn requests_go_on_with_a_valid_token_while_the_plugin_refreshes_it() -> Result<()> {
    let env = Env::new().await?;
    let (old, new) = (user(&env).await?, user(&env).await?);
    let plugin = Plugin::issuing(token(&old, 20))?;
    let cluster = env.connect(plugin.through_proxy(&env)?).await?;
    plugin.first("until [ -e go ]; do sleep 0.1; done")?;
    plugin.issue(token(&new, 3600))?;
    let seen = env.proxy.when().user(&new).delay(Duration::ZERO);

    while plugin.runs() < 2 {
        read(&cluster).await?;
        sleep(Duration::from_millis(200)).await;
    }
    read(&cluster).await?;
    assert_eq!(seen.hits(), 0);

    plugin.put("go", "")?;
    eventually("the new token", async || {
        read(&cluster).await?;
        ensure!(seen.hits() > 0);
        Ok(())
    })
    .await?;
    assert_eq!(plugin.runs(), 2);
    Ok(())
}

#[tokio::test]
async fn a_plugin_that_hangs_after_a_401_is_killed_and_run_again() -> Result<()> {
    let env = Env::new().await?;
    let (old, new) = (user(&env).await?, user(&env).await?);
    let plugin = Plugin::issuing(token(&old, 3600))?;
    let config = plugin.through_proxy(&env)?.plugin_timeout(Duration::from_secs(3));
    let cluster = env.connect(config).await?;
    plugin.hang_once()?;
    plugin.issue(token(&new, 3600))?;
    let _revoked = env.proxy.when().user(&old).answer(401);

    assert_eq!(failure(read(&cluster).await)?.code(), Some(401));

    assert_eq!(env.logged("credential plugin sh failed: no response within 3s"), 1);
    ends(&plugin.hanging_child().await?).await?;
    read(&cluster).await?;
    assert_eq!(plugin.runs(), 3);
    Ok(())
}

#[tokio::test]
async fn a_plugin_that_hangs_at_the_start_ends_with_its_time_limit_or_its_caller() -> Result<()> {
    let env = Env::new().await?;
    let [limited, abandoned] = [(); 2].map(|()| Plugin::issuing(json!({})));
    let (limited, abandoned) = (limited?, abandoned?);
    limited.hang_once()?;
    abandoned.hang_once()?;

    let config = limited.through_proxy(&env)?.plugin_timeout(Duration::from_secs(2));
    let error = failure(config.connect().await)?;
    assert_says(&error, &["credential plugin sh failed: no response within 2s"]);
    ends(&limited.hanging_child().await?).await?;

    let child = tokio::select! {
        connected = abandoned.through_proxy(&env)?.connect() => anyhow::bail!("{connected:?}"),
        child = abandoned.hanging_child() => child?,
    };
    ends(&child).await
}

#[tokio::test]
async fn a_plugin_that_repeats_itself_is_not_run_for_each_request() -> Result<()> {
    let env = Env::new().await?;
    let user = user(&env).await?;
    // In its last minute, expired on our clock alone, and refused.
    for (seconds_left, refused) in [(50, false), (-5, false), (3600, true)] {
        let plugin = Plugin::issuing(token(&user, seconds_left))?;
        let cluster = env.connect(plugin.through_proxy(&env)?).await?;
        let election = internal::detach(&cluster, "/election", Duration::from_secs(60))?;
        let election = election.in_namespace(&env.namespace);
        let _refusal = refused.then(|| env.proxy.when().user(&user).answer(401));

        for cluster in [&cluster, &election].repeat(25) {
            assert_eq!(read(cluster).await.err().and_then(|it| it.code()), refused.then_some(401));
        }

        assert!(plugin.runs() <= 6, "{} runs with {seconds_left} s left", plugin.runs());
    }
    Ok(())
}

#[tokio::test]
async fn an_expired_token_is_not_sent_while_the_plugin_fails() -> Result<()> {
    let env = Env::new().await?;
    let user = user(&env).await?;
    let plugin = Plugin::issuing(token(&user, -1))?;
    let cluster = env.connect(plugin.through_proxy(&env)?).await?;
    plugin.first("exit 3")?;

    assert_says(&failure(read(&cluster).await)?, &["credential plugin sh failed: exit status: 3"]);
    assert!(env.proxy.requests().is_empty());

    plugin.issue(token(&user, 3600))?;
    plugin.first("")?;
    eventually("the plugin's recovery", async || Ok(read(&cluster).await?)).await
}

#[tokio::test]
async fn a_plugins_certificate_is_replaced_when_it_expires() -> Result<()> {
    let env = Env::new().await?;
    let certificate = |user: &str, expires: Timestamp| -> Result<Value> {
        let pair = env.plane.client_certificate(user)?;
        Ok(json!({
            "clientCertificateData": pair.cert_pem(),
            "clientKeyData": pair.key_pem(),
            "expirationTimestamp": expires.to_string(),
        }))
    };
    let plugin = Plugin::issuing(certificate("nobody", Timestamp::now())?)?;
    let cluster = env.connect(plugin.config(&env, env.plane.config())?).await?;

    plugin.issue(certificate(user(&env).await?.name(), Timestamp::MAX)?)?;

    Ok(read(&cluster).await?)
}

#[tokio::test]
async fn a_plugin_may_not_write_without_end() -> Result<()> {
    let env = Env::new().await?;
    let plugin = Plugin::issuing(json!({}))?;
    plugin.first("yes")?;
    assert_says(&failure(plugin.through_proxy(&env)?.connect().await)?, &["more than 1 MiB"]);
    Ok(())
}
