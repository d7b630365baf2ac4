//! The body of a response.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures::{StreamExt, stream::BoxStream};
use http_body::Frame;
use hyper::body::Incoming;

use crate::{Error, Result, error::chain};

pub(crate) enum Body {
    Server(Incoming),
    /// What a plan has made of the server's.
    Planned(BoxStream<'static, Result<Bytes>>),
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>>>> {
        match self.get_mut() {
            Self::Server(body) => {
                Pin::new(body).poll_frame(cx).map_err(|cause| Error::unavailable(chain(&cause)))
            }
            Self::Planned(chunks) => chunks.poll_next_unpin(cx).map_ok(Frame::data),
        }
    }
}
