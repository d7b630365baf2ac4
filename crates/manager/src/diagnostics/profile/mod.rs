//! CPU profiles in pprof's format.
//!
//! A signal handler copies the interrupted thread's registers and stack, and an ordinary thread
//! unwinds the copy in safe code. Unwinding in the handler, as the `pprof` crate does, follows
//! the unwind tables through raw memory, and crashes where they are wrong. They are wrong in
//! aws-lc's assembly for ML-KEM, which runs in every TLS handshake.

cfg_select! {
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")) => {
        mod format;
        mod record;
        mod sampler;
        mod unwind;

        use self::record::record;
    }
    _ => {
        fn record(_: Duration, _: &mpsc::Receiver<()>) -> anyhow::Result<Vec<u8>> {
            anyhow::bail!("CPU profiles need Linux on x86-64 or arm64")
        }
    }
}

use std::{sync::mpsc, time::Duration};

use http::StatusCode;
use tokio::sync::Mutex;

use crate::server::{self, Request, Response};

const DEFAULT_SECONDS: u64 = 30;
const MOST_SECONDS: u64 = 90;

/// A process has one profiling timer.
static TAKING: Mutex<()> = Mutex::const_new(());

pub(super) async fn take(request: Request) -> Response {
    let asked = server::parameter(request.uri(), "seconds");
    let Ok(seconds @ 1..=MOST_SECONDS) = asked.map_or(Ok(DEFAULT_SECONDS), |text| text.parse())
    else {
        let cause = format!("seconds must be a whole number from 1 to {MOST_SECONDS}");
        return refuse(StatusCode::BAD_REQUEST, &cause);
    };
    let Ok(taking) = TAKING.try_lock() else {
        return refuse(StatusCode::CONFLICT, "a profile is being taken");
    };
    // A client that hangs up drops the sender, which ends the sampling.
    let (_wanted, abandoned) = mpsc::channel::<()>();
    let sampling = tokio::task::spawn_blocking(move || {
        let _taking = taking;
        record(Duration::from_secs(seconds), &abandoned)
    });
    match sampling.await.unwrap_or_else(|cause| Err(cause.into())) {
        Ok(profile) => server::respond(StatusCode::OK, "application/octet-stream", profile),
        Err(cause) => refuse(StatusCode::INTERNAL_SERVER_ERROR, &format!("{cause:#}")),
    }
}

fn refuse(status: StatusCode, cause: &str) -> Response {
    let mut response = server::text(status, format!("{cause}\n"));
    // With this header, `go tool pprof` shows the text.
    response.headers_mut().insert("x-go-pprof", http::HeaderValue::from_static("1"));
    response
}
