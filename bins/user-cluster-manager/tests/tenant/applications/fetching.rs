//! Charts from each kind of source.

use std::{fs, os::unix::fs::symlink};

use anyhow::{Result, ensure};
use corpus::Gitea;
use k8s_openapi::api::core::v1::{ConfigMap, Event, Namespace, Secret};
use kube_manager_testkit::{Objects, eventually};
use serde_json::{Value, json};

use super::{Definition, Installation, Sources, login, packaged, signed_in, sources::basic};
use crate::tenant::{Manager, NAMESPACE, Tenant, scenario};

fn from_git(sources: &Sources, path: &str, reference: Value) -> Value {
    let mut credentials = signed_in();
    credentials["method"] = "password".into();
    let remote = format!("{}/git/apps", sources.url);
    let git = json!({"remote": remote, "path": path, "ref": reference, "credentials": credentials});
    json!({"source": {"git": git}})
}

async fn assert_nothing_is_echoed(tenant: &Tenant, manager: &Manager) -> Result<()> {
    let (events, all) =
        (tenant.user.all::<Event>("").await?, tenant.user.all::<Installation>("").await?);
    let told = json!([events, all, manager.log()]).to_string();
    assert!(!told.contains("sesame") && !told.contains(&basic()), "{told}");
    Ok(())
}

#[test]
#[ignore = "needs helm"]
fn a_chart_behind_basic_auth_installs_and_a_wrong_password_is_not_echoed() -> Result<()> {
    scenario(async |tenant| {
        fs::create_dir(tenant.cache_dir().join("pass-of-a-killed-process"))?;
        let (sources, manager) = (tenant.sources().await?, tenant.start_ready(&[]).await?);
        let namespace = json!({"labels": {"team": "a"}, "annotations": {"note": "b"}});
        tenant.install("hello", packaged(&sources), json!({"namespace": namespace})).await?;

        let status = tenant.installed("hello").await?;
        for condition in ["Ready", "ManifestsRetrieved"] {
            assert_eq!(status["conditions"][condition]["status"], "True");
        }
        assert_eq!(status["method"], "helm");
        assert_eq!(status["applicationVersion"]["template"], packaged(&sources));
        let (release, info) = (&status["helmRelease"], &status["helmRelease"]["info"]);
        assert_eq!(json!([release["name"], release["version"]]), json!(["default-hello", 1]));
        assert_eq!(json!([info["status"], info["notes"]]), json!(["deployed", "Enjoy."]));
        assert!(info["lastDeployed"].is_string() && info["deleted"].is_null(), "{info}");
        assert_eq!(tenant.helm(&sources, "hello", &["list", "--short"]).await?, "default-hello");
        let metadata = tenant.user.read::<Namespace>("hello").await?["metadata"].take();
        assert_eq!([&metadata["labels"]["team"], &metadata["annotations"]["note"]], ["a", "b"]);
        eventually("an empty cache", async || {
            ensure!(tenant.cache_dir().read_dir()?.next().is_none());
            Ok(())
        })
        .await?;

        for (name, key, cause) in [("locked-out", "wrong", "401"), ("keyless", "none", "key none")]
        {
            let mut template = packaged(&sources);
            template["source"]["helm"]["credentials"]["password"] = login(key);
            tenant.install(name, template, json!({})).await?;
            let message = tenant.refused(name).await?;
            assert!(message.contains(cause), "{message}");
            tenant.user.event(name, "ApplicationInstallationReconcileFailed").await?;
        }
        assert_nothing_is_echoed(tenant, &manager).await
    })
}

#[test]
#[ignore = "needs helm and docker-registry"]
fn a_chart_in_a_registry_installs_with_either_kind_of_credentials() -> Result<()> {
    scenario(async |tenant| {
        let sources = tenant.sources().await?;
        let (_registry, host) = sources.registry(&tenant.seed).await?;
        let config = json!({"credsStore": "absent", "auths": {&host: {"auth": basic()}}});
        let secret = json!({"stringData": {"config": config.to_string()}});
        tenant.seed.patch::<Secret>(&format!("{NAMESPACE}/login"), secret).await?;
        let manager =
            Manager::spawn(tenant.command().env("SSL_CERT_FILE", sources.path("ca.pem")))?;
        manager.until_ready().await?;

        for (name, credentials) in [
            ("oci-basic", signed_in()),
            ("oci-config", json!({"registryConfigFile": login("config")})),
            ("oci-wrong", json!({"username": login("user"), "password": login("wrong")})),
        ] {
            let mut template = packaged(&sources);
            template["source"]["helm"]["url"] = format!("oci://{host}/team").into();
            template["source"]["helm"]["credentials"] = credentials;
            tenant.install(name, template, json!({})).await?;
        }

        for name in ["oci-basic", "oci-config"] {
            tenant.installed(name).await?;
            assert_eq!(tenant.hello(name).await?["edition"], "first");
        }
        let message = tenant.refused("oci-wrong").await?;
        assert!(message.contains("401"), "{message}");
        assert_nothing_is_echoed(tenant, &manager).await
    })
}

#[test]
#[ignore = "needs helm and git"]
fn git_gives_the_tag_the_tip_or_the_commit() -> Result<()> {
    scenario(async |tenant| {
        let (sources, manager) = (tenant.sources().await?, tenant.start_ready(&[]).await?);
        let mut commits = Vec::new();
        for edition in ["tagged", "older", "tip"] {
            sources.write_chart("git/apps", "hello", edition)?;
            commits.push(sources.commit().await?);
        }
        sources.git(&["tag", "--annotate", "--message=v1", "v1", &commits[0]]).await?;
        sources.git(&["branch", "behind", &commits[0]]).await?;

        let at = |reference| from_git(&sources, "", reference);
        let mut by_token = at(json!({"branch": "main", "tag": "v1"}));
        by_token["source"]["git"]["credentials"] =
            json!({"method": "token", "token": login("token")});
        let older = at(json!({"branch": "main", "commit": commits[1]}));
        for (name, template) in
            [("tagged", at(json!({"tag": "v1"}))), ("older", older), ("tip", by_token)]
        {
            tenant.install(name, template, json!({})).await?;
        }
        for name in ["tagged", "older", "tip"] {
            tenant.installed(name).await?;
            assert_eq!(tenant.hello(name).await?["edition"], name);
        }

        let with = |field: &str, value: Value| {
            let mut template = at(json!({"branch": "main"}));
            template["source"]["git"][field] = value;
            template
        };
        let wrong =
            json!({"method": "password", "username": login("user"), "password": login("wrong")});
        for (name, template, cause) in [
            ("astray", at(json!({"branch": "behind", "commit": commits[1]})), "is not on"),
            ("upward", with("path", json!("../..")), "no folder within the git repository"),
            ("local", with("remote", json!(sources.path("git/apps"))), "not allowed"),
            ("unwelcome", with("credentials", wrong), "Authentication failed"),
        ] {
            tenant.install(name, template, json!({})).await?;
            let message = tenant.refused(name).await?;
            assert!(message.contains(cause), "{message}");
            tenant.seed.delete::<Definition>(name).await?;
        }
        assert_nothing_is_echoed(tenant, &manager).await
    })
}

#[test]
#[ignore = "needs helm and git"]
fn dependencies_are_built_and_nothing_is_read_outside_the_clone() -> Result<()> {
    scenario(async |tenant| {
        let (sources, _manager) = (tenant.sources().await?, tenant.start_ready(&[]).await?);
        sources.publish("far", "published").await?;
        sources.write_chart("git/apps/near", "near", "beside")?;
        let depending = |folder: &str, dependencies: &[(&str, &str)]| {
            sources.write_chart(&format!("git/apps/{folder}"), "hello", "parent")?;
            let entry = |(name, at): &(&str, &str)| json!({"name": name, "version": "1.0.0", "repository": at});
            let list: Value = dependencies.iter().map(entry).collect();
            let text = format!(
                "\u{feff}apiVersion: v2\r\nname: hello\r\nversion: 1.0.0\r\ndependencies: {list}\r\n"
            );
            anyhow::Ok(fs::write(sources.path(&format!("git/apps/{folder}/Chart.yaml")), text)?)
        };
        depending(
            "family",
            &[("near", "file://../near"), ("far", &format!("{}/charts", sources.url))],
        )?;
        depending(
            "reaching",
            &[("hello", &format!("file://{}", sources.path("hello").display()))],
        )?;
        sources.write_chart("git/apps/linking", "hello", "")?;
        symlink(sources.path("hello/edition"), sources.path("git/apps/linking/stolen"))?;
        sources.commit().await?;

        for name in ["family", "reaching", "linking"] {
            let mut template = from_git(&sources, name, json!({"branch": "main"}));
            template["templateCredentials"] = json!({"helmCredentials": signed_in()});
            tenant.install(name, template, json!({})).await?;
        }

        tenant.installed("family").await?;
        for (chart, edition) in [("hello", "parent"), ("near", "beside"), ("far", "published")] {
            let map = tenant.user.read::<ConfigMap>(&format!("family/{chart}")).await?;
            assert_eq!(map["data"]["edition"], edition);
        }
        assert!(tenant.refused("reaching").await?.contains("no folder within the git repository"));
        let status = tenant.reports("linking", "InstallationFailed").await?;
        assert!(
            status["conditions"]["Ready"]["message"].to_string().contains("stolen"),
            "{status}"
        );

        // Built afresh, the dependencies have new dates and the same content.
        let audit = tenant.user.audit();
        tenant.touch("family", "again").await?;
        tenant.until_checked(&audit, "family").await?;
        assert_eq!(tenant.installed("family").await?["helmRelease"]["version"], 1);
        Ok(())
    })
}

#[test]
#[ignore = "needs helm and git"]
fn a_password_for_dependencies_goes_only_where_its_secret_says() -> Result<()> {
    scenario(async |tenant| {
        let (sources, manager) = (tenant.sources().await?, tenant.start_ready(&[]).await?);
        let other = Sources::start().await?;
        other.publish("far", "published").await?;
        for folder in ["public", "charts"] {
            sources.write_chart(&format!("git/apps/{folder}"), "hello", "parent")?;
            let repository = format!("{}/{folder}", other.url);
            let far = json!({"name": "far", "version": "1.0.0", "repository": repository});
            let chart = json!({"apiVersion": "v2", "name": "hello", "version": "1.0.0", "dependencies": [far]});
            fs::write(sources.path(&format!("git/apps/{folder}/Chart.yaml")), chart.to_string())?;
        }
        sources.commit().await?;
        for name in ["public", "charts"] {
            let mut template = from_git(&sources, name, json!({"branch": "main"}));
            template["templateCredentials"] = json!({"helmCredentials": signed_in()});
            tenant.install(name, template, json!({})).await?;
        }

        tenant.installed("public").await?;
        let message = tenant.refused("charts").await?;
        for part in ["401", &format!("not sent to {}/charts", other.url), "key repositories"] {
            assert!(message.contains(part), "{message}");
        }
        assert!(other.logins.lock().unwrap().is_empty());

        let listed = format!("\u{feff}https://charts.example.com\r\n {} \r\n", other.url);
        let secret = json!({"stringData": {"repositories": listed}});
        tenant.seed.patch::<Secret>(&format!("{NAMESPACE}/login"), secret).await?;
        tenant.touch("charts", "listed").await?;
        tenant.installed("charts").await?;
        assert_nothing_is_echoed(tenant, &manager).await
    })
}

#[test]
#[ignore = "needs git, gitea, helm and ssh"]
fn git_over_ssh_needs_the_hosts_key_and_a_source_has_a_size_limit() -> Result<()> {
    scenario(async |tenant| {
        let (sources, gitea) = (tenant.sources().await?, Gitea::start("").await?);
        let manager = tenant.start_ready(&["-application-size-limit=2Mi"]).await?;
        sources.run("ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", "key"]).await?;
        let [private, public] =
            ["key", "key.pub"].map(|name| fs::read_to_string(sources.path(name)).unwrap());
        gitea.post("user/keys", json!({"title": "test", "key": public})).await?;
        gitea.post("user/repos", json!({"name": "apps", "private": true})).await?;
        sources.write_chart("git/apps", "hello", "over ssh")?;
        sources.commit().await?;
        sources.git(&["branch", "small"]).await?;
        fs::write(sources.path("git/apps/zeros"), vec![0; 3 << 20])?;
        sources.commit().await?;
        let url = format!("http://team:{}@127.0.0.1:{}/team/apps", gitea.token, gitea.port);
        sources.git(&["push", "--all", &url]).await?;

        let trust = async |hosts: &str| {
            let data = json!({"stringData": {"key": private, "known_hosts": hosts}});
            tenant.seed.patch::<Secret>(&format!("{NAMESPACE}/login"), data).await
        };
        let install = async |name, branch| {
            let git = json!({
                "remote": format!("ssh://git@127.0.0.1:{}/team/apps.git", gitea.ssh_port),
                "ref": {"branch": branch},
                "credentials": {"method": "ssh-key", "sshKey": login("key")},
            });
            tenant.install(name, json!({"source": {"git": git}}), json!({})).await
        };
        let impostor = format!("[127.0.0.1]:{} {public}", gitea.ssh_port);
        for (name, hosts) in [("unknown", ""), ("changed", &impostor)] {
            trust(hosts).await?;
            install(name, "small").await?;
            let message = tenant.refused(name).await?;
            assert!(message.contains("key known_hosts of the seed's Secret"), "{message}");
            tenant.seed.delete::<Definition>(name).await?;
        }

        let port = gitea.ssh_port.to_string();
        trust(&(sources.run("ssh-keyscan", &["-p", &port, "127.0.0.1"]).await? + "\r\n")).await?;
        install("known", "small").await?;
        install("huge", "main").await?;

        tenant.installed("known").await?;
        assert_eq!(tenant.hello("known").await?["edition"], "over ssh");
        let message = tenant.refused("huge").await?;
        assert!(message.contains("more than 2Mi on disk"), "{message}");
        assert_nothing_is_echoed(tenant, &manager).await
    })
}

#[test]
#[ignore = "needs helm"]
fn a_secret_of_the_control_plane_is_no_credential() -> Result<()> {
    scenario(async |tenant| {
        let (sources, _manager) = (tenant.sources().await?, tenant.start_ready(&[]).await?);
        let mut template = packaged(&sources);
        template["source"]["helm"]["credentials"]["password"] =
            json!({"name": "ca", "key": "ca.key"});
        tenant.install("prying", template, json!({})).await?;

        let message = tenant.refused("prying").await?;
        assert!(message.contains("annotate it apps.kubermatic.k8c.io/secret-type"), "{message}");
        assert!(sources.logins.lock().unwrap().is_empty());
        Ok(())
    })
}

#[test]
#[ignore = "needs helm and git"]
fn a_small_repository_of_ten_million_paths_is_refused() -> Result<()> {
    scenario(async |tenant| {
        let sources = tenant.sources().await?;
        let _manager = tenant.start_ready(&["-application-size-limit=2Mi"]).await?;
        sources.write_chart("git/apps", "hello", "")?;
        sources.commit().await?;
        let mut tree = sources.git(&["rev-parse", "HEAD^{tree}"]).await?;
        for _ in 0..7 {
            let entries = (0..8).map(|name| format!("040000 tree {tree}\t{name}\n"));
            fs::write(sources.path("entries"), entries.collect::<String>())?;
            tree = sources.run("sh", &["-c", "git -C git/apps mktree < entries"]).await?;
        }
        let commit = sources.git(&["commit-tree", "-m", "many", &tree]).await?;
        sources.git(&["branch", "many", &commit]).await?;
        tenant
            .install("many", from_git(&sources, "", json!({"branch": "many"})), json!({}))
            .await?;

        let message = tenant.refused("many").await?;
        assert!(message.contains("64 MiB of memory; raise -application-size-limit"), "{message}");
        Ok(())
    })
}
