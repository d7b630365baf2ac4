//! CPU profiles in pprof's format.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

use http::StatusCode;
use pprof::{Frames, ProfilerGuardBuilder, Symbol, protos::Message};

use crate::server::{self, Request, Response};

const DEFAULT_SECONDS: u64 = 30;
const MOST_SECONDS: u64 = 90;
/// Off the round number, so that it keeps no step with periodic work.
const SAMPLES_PER_SECOND: i32 = 99;

pub(super) async fn take(request: Request) -> Response {
    let asked = server::parameter(request.uri(), "seconds");
    let Ok(seconds @ 1..=MOST_SECONDS) = asked.map_or(Ok(DEFAULT_SECONDS), |text| text.parse())
    else {
        let cause = format!("seconds must be a whole number from 1 to {MOST_SECONDS}");
        return refuse(StatusCode::BAD_REQUEST, &cause);
    };
    // A client that hangs up drops the sender, which ends the sampling.
    let (_wanted, abandoned) = mpsc::channel::<()>();
    let sampling = tokio::task::spawn_blocking(move || {
        let profiler = ProfilerGuardBuilder::default().frequency(SAMPLES_PER_SECOND);
        // Unwinding from a signal that interrupted these can deadlock.
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        let profiler = profiler.blocklist(&["libc", "libgcc", "pthread", "vdso"]);
        let profiler = profiler.build()?;
        match abandoned.recv_timeout(Duration::from_secs(seconds)) {
            Err(RecvTimeoutError::Timeout) => {
                let report = profiler.report().frames_post_processor(drop_unwinder).build()?;
                Ok(report.pprof()?.encode_to_vec())
            }
            _ => Ok(Vec::new()),
        }
    });
    match sampling.await {
        Ok(Ok(profile)) => server::respond(StatusCode::OK, "application/octet-stream", profile),
        Ok(Err(pprof::Error::Running)) => refuse(StatusCode::CONFLICT, "a profile is being taken"),
        Ok(Err(cause)) => refuse(StatusCode::INTERNAL_SERVER_ERROR, &cause.to_string()),
        Err(cause) => refuse(StatusCode::INTERNAL_SERVER_ERROR, &cause.to_string()),
    }
}

/// Where the profiler's own frames are not inlined, they top every stack and get all the time.
fn drop_unwinder(stack: &mut Frames) {
    let is_unwinder = |symbol: &Symbol| {
        let name = symbol.name();
        ["backtrace::", "pprof::"]
            .iter()
            .any(|krate| name.trim_start_matches('<').starts_with(krate))
    };
    let own = stack.frames.iter().take_while(|frame| frame.iter().any(is_unwinder)).count();
    stack.frames.drain(..own);
}

fn refuse(status: StatusCode, cause: &str) -> Response {
    let mut response = server::text(status, format!("{cause}\n"));
    // With this header, `go tool pprof` shows the text.
    response.headers_mut().insert("x-go-pprof", http::HeaderValue::from_static("1"));
    response
}
