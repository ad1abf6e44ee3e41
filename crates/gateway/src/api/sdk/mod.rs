//! The doors for OpenTelemetry and Sentry SDKs. They make records, which `publish` then treats as any others.

mod body;
mod buffer;
pub(super) mod otlp;
pub(super) mod sentry;

use std::sync::Arc;

use axum::Router;
use faultgate_core::feed::access::{Grant, Right};
use tonic::Status;

use self::buffer::Buffer;
pub(crate) use self::buffer::Buffers;
use super::Gateway;
use crate::auth::Caller;

pub(super) fn router() -> Router<Arc<Gateway>> {
    otlp::router().merge(sentry::router())
}

impl Gateway {
    /// The caller's grant, and the buffer of the lane that it publishes to.
    fn buffer<'a>(&'a self, caller: &'a Caller, lane: &str) -> Result<(&'a Grant, &'a Arc<Buffer>), Status> {
        let grant = caller.needs(Right::Publish).map_err(crate::service::CallError::from)?;
        let buffer = self.buffers.of(self.lane(grant, lane)?);
        Ok((
            grant,
            buffer.ok_or_else(|| Status::internal("the lane has no buffer; please report this"))?,
        ))
    }
}
