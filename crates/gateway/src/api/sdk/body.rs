//! Reads and unpacks an SDK's request. The limit, `api.sdk_body_bytes`, holds before and after unpacking.

use std::io::Read;

use axum::body::Body;
use bytes::Bytes;
use faultgate_core::model::units::Size;
use futures_util::StreamExt;
use tonic::Status;

use super::unpacking;

pub(super) async fn read(body: Body, limit: Size) -> Result<Bytes, Status> {
    let mut chunks = body.into_data_stream();
    let mut whole = Vec::new();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| Status::invalid_argument(format!("the body broke off: {error}")))?;
        if (whole.len() + chunk.len()) as u64 > limit.0 {
            return Err(too_large(limit));
        }
        whole.extend_from_slice(&chunk);
    }
    Ok(whole.into())
}

pub(super) fn unpack(body: Bytes, encoding: Option<&str>, limit: Size) -> Result<Bytes, Status> {
    if encoding.is_none() {
        return Ok(body);
    }
    let mut plain = Vec::new();
    unpacking::with_plain(&body[..], encoding, |from| {
        from.take(limit.0.saturating_add(1)).read_to_end(&mut plain)
    })?;
    if plain.len() as u64 > limit.0 {
        Err(too_large(limit))
    } else {
        Ok(plain.into())
    }
}

pub(super) fn too_large(limit: Size) -> Status {
    Status::out_of_range(format!(
        "the body is over the limit of {limit}, packed or unpacked; send smaller batches, or raise api.sdk_body_bytes"
    ))
}
