//! Inputs from any HTTP service.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use kube_manager_flux_api::common::Input;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::providers::{fetch::Fetch, filter};
use crate::registry::http::{Credential, Request, Retry};

const MAX_BYTES: usize = 900 << 10;

pub(crate) async fn list(fetch: &Fetch<'_>) -> Result<Vec<Input>> {
    #[derive(Deserialize)]
    struct Body {
        inputs: Vec<Input>,
    }

    let url = fetch.url()?;
    let credential = credential(fetch, &url).await?;
    let request =
        Request::get(url.clone()).header("accept", "application/json").credential(credential);
    // A long value in the query may be a key.
    let keys = url.query_pairs().filter(|(_, value)| value.len() >= 8);
    let request = keys.fold(request, |request, (_, key)| request.hiding(&key));
    let request = request.limit(MAX_BYTES).retry(Retry::Connection);
    let Body { mut inputs } = fetch.client().await?.send(&request).await?.success()?.json()?;

    let mut places = HashMap::new();
    for (index, input) in inputs.iter().enumerate() {
        let id = input.get("id").and_then(Value::as_str);
        let id = id
            .with_context(|| format!("the service's inputs[{index}] has no id that is a string"))?;
        if let Some(first) = places.insert(id, index) {
            bail!("the service's inputs[{first}] and inputs[{index}] have the same id");
        }
    }
    inputs.truncate(filter::limit(fetch.provider.spec.filter.as_ref()));
    Ok(inputs)
}

async fn credential(fetch: &Fetch<'_>, url: &Url) -> Result<Option<Credential>> {
    let Some(secret) = fetch.credentials().await? else {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy();
        let (username, password) =
            (decode(url.username()), decode(url.password().unwrap_or_default()));
        let given = !username.is_empty() || !password.is_empty();
        return given.then(|| Credential::basic(&username, &password)).transpose();
    };
    match (secret.text("token")?, secret.text("username")?, secret.text("password")?) {
        (Some(token), _, _) => Credential::bearer(token).map(Some),
        (None, Some(username), Some(password)) => Credential::basic(username, password).map(Some),
        _ => bail!("{secret} needs the key token, or the keys username and password"),
    }
}
