//! Chromium, through WebDriver. It can reach loopback and nothing else.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use kube_manager_testkit::{Process, eventually, free_port};
use serde_json::{Value, json};

use crate::server::http;

pub(crate) const ENTER: char = '\u{e007}';

pub(crate) const ROWS: &str = "document.querySelectorAll('li.row').length";

pub(crate) fn button(label: &str) -> String {
    format!("//main//button[normalize-space()='{label}']")
}

pub(crate) struct Browser {
    session: String,
    site: String,
    http: reqwest::Client,
    _driver: Process,
    profile: tempfile::TempDir,
}

impl Browser {
    pub(crate) async fn start(site: &str) -> Result<Self> {
        let (port, profile) = (free_port()?, tempfile::tempdir()?);
        let driver = Process::spawn(
            Command::new("chromedriver")
                .arg(format!("--port={port}"))
                .env("TMPDIR", profile.path()),
        )?;
        driver.wait_for_log("started successfully").await?;
        let args = [
            "--headless=new",
            // Chromium has no sandbox for root, as which containers run. It shows only our pages.
            "--no-sandbox",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--window-size=1400,900",
        ];
        let prefs = json!({"download.default_directory": profile.path()});
        let wanted = json!({"acceptInsecureCerts": true, "goog:chromeOptions": {"args": args, "prefs": prefs}, "goog:loggingPrefs": {"browser": "WARNING"}});
        let session = format!("http://127.0.0.1:{port}/session");
        let mut browser =
            Self { session, site: site.into(), http: http(), _driver: driver, profile };
        let started = browser.call("", json!({"capabilities": {"alwaysMatch": wanted}})).await?;
        browser.session += &format!("/{}", started["sessionId"].as_str().context("no session")?);
        Ok(browser)
    }

    async fn call(&self, path: &str, body: Value) -> Result<Value> {
        let response = self.http.post(format!("{}{path}", self.session)).json(&body).send().await?;
        let (status, mut answer) = (response.status(), response.json::<Value>().await?);
        ensure!(status.is_success(), "{path} {body}: {}", answer["value"]["message"]);
        Ok(answer["value"].take())
    }

    pub(crate) async fn open(&self, path: &str) -> Result<()> {
        self.call("/url", json!({"url": format!("{}{path}", self.site)})).await.map(drop)
    }

    pub(crate) async fn evaluate(&self, expression: &str) -> Result<Value> {
        self.call("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
            .await
    }

    /// Waits until an expression has this value.
    pub(crate) async fn expect(&self, expression: &str, expected: impl Into<Value>) -> Result<()> {
        let expected = expected.into();
        eventually(expression, async || {
            let value = self.evaluate(expression).await?;
            ensure!(value == expected, "it is {value}, not {expected}");
            Ok(())
        })
        .await
    }

    /// Waits until the page shows all these texts.
    pub(crate) async fn shows(&self, texts: &[&str]) -> Result<()> {
        eventually("the page's text", async || {
            let shown = self.evaluate("document.body.innerText").await?;
            let missing = texts
                .iter()
                .find(|text| !shown.as_str().is_some_and(|shown| shown.contains(**text)));
            missing.map_or(Ok(()), |text| anyhow::bail!("{text:?} is not in {shown}"))
        })
        .await
    }

    /// Fails if the page shows any of these texts now.
    pub(crate) async fn lacks(&self, texts: &[&str]) -> Result<()> {
        let shown = self.evaluate("document.body.innerText").await?.to_string();
        let found = texts.iter().find(|text| shown.contains(**text));
        found.map_or(Ok(()), |text| anyhow::bail!("{text:?} is in {shown}"))
    }

    /// The value of one of the site's cookies, with its attributes.
    pub(crate) async fn cookie(&self, name: &str) -> Result<Value> {
        let response = self.http.get(format!("{}/cookie/{name}", self.session)).send().await?;
        Ok(response.json::<Value>().await?["value"].take())
    }

    /// Clicks the first element at an XPath, once there is one.
    pub(crate) async fn click(&self, xpath: &str) -> Result<()> {
        eventually(xpath, async || {
            let found = self.call("/element", json!({"using": "xpath", "value": xpath})).await?;
            let id =
                found.as_object().and_then(|it| it.values().next()?.as_str()).context("no id")?;
            self.call(&format!("/element/{id}/click"), json!({})).await.map(drop)
        })
        .await
    }

    pub(crate) async fn press(&self, keys: &str) -> Result<()> {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|it| json!({"type": it, "value": key})));
        let keyboard =
            json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.call("/actions", json!({"actions": [keyboard]})).await.map(drop)
    }

    pub(crate) async fn set_width(&self, width: u32) -> Result<()> {
        let screen =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call(
            "/goog/cdp/execute",
            json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen}),
        )
        .await
        .map(drop)
    }

    /// The content of a download, once it is there.
    pub(crate) async fn downloaded(&self, name: &str) -> Result<String> {
        eventually(name, async || {
            let content = std::fs::read_to_string(self.profile.path().join(name))?;
            ensure!(!content.is_empty());
            Ok(content)
        })
        .await
    }

    /// Fails on any error or warning, a breach of the content policy included.
    pub(crate) async fn assert_clean_console(&self) -> Result<()> {
        let entries = self.call("/se/log", json!({"type": "browser"})).await?;
        ensure!(entries == json!([]), "the console has {entries:#}");
        Ok(())
    }
}
