//! Connections: where they are accepted, their limits, and the stop.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use axum::{Extension, Router};
use futures::FutureExt;
use kube_manager::{
    TaskContext,
    flags::Address,
    internal::{self, Limits},
};
use tokio::{net::TcpListener, time::sleep};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::{
    app::{App, Site},
    reach::{LOCALHOST, ONLY_LOCAL, Reach, TIMEOUT},
    routes,
};

/// The headers have room for ten session cookies.
const LIMITS: Limits = Limits { headers: 128 << 10, idle: TIMEOUT, closing: TIMEOUT };

/// Until there is a configuration the API serves nobody, and may say so to all.
fn reach_under(site: &Option<Arc<Site>>) -> Reach {
    match site {
        Some(site) if !site.authenticator.is_configured() => Reach::Localhost,
        _ => Reach::Network,
    }
}

/// Listens on `given` or, while the configuration has no authentication, on its port of localhost.
pub(crate) async fn serve(app: &Arc<App>, given: &Address, cx: &TaskContext) -> Result<()> {
    let (text, mut sites) = (given.to_string(), app.site.subscribe());
    let (host, port) = text.rsplit_once(':').context("the web server's address has no port")?;
    let local = match LOCALHOST.contains(&host) {
        true => given.clone(),
        false => SocketAddr::from((Ipv4Addr::LOCALHOST, port.parse()?)).into(),
    };
    loop {
        let wanted = |site: &_| if *given == local { Reach::Localhost } else { reach_under(site) };
        let reach = wanted(&sites.borrow());
        let address = if reach == Reach::Localhost { &local } else { given };
        let Some(socket) = address.bind().context("cannot serve the web interface")? else {
            return Ok(());
        };
        tracing::info!(address = %socket.local_addr()?, "serving the web interface");
        if address != given {
            tracing::info!("{ONLY_LOCAL}");
        }
        let router = routes::router(app.clone()).layer(Extension(reach));
        let socket = TcpListener::from_std(socket)?;
        tokio::select! {
            outcome = accept(socket, router, cx.stopping(), app.options.drain) => return outcome,
            _ = sites.wait_for(|site| wanted(site) != reach) => {}
        }
    }
}

/// Serves until `stop`, then gives the requests under way `drain` to finish.
async fn accept(
    socket: TcpListener,
    router: Router,
    stop: impl Future<Output = ()>,
    drain: Duration,
) -> Result<()> {
    let response =
        move |request| router.clone().oneshot(request).map(|Ok(response)| response).boxed();
    let closing = CancellationToken::new();
    let overdue = async {
        stop.await;
        closing.cancel();
        sleep(drain).await;
    };
    tokio::select! {
        biased;
        () = internal::serve(socket, LIMITS, response, closing.clone()) => Ok(()),
        () = overdue => Err(anyhow!("web requests did not finish in {drain:?}")),
    }
}
