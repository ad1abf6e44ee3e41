//! Reads the body of an HTTP call. Those of SDKs have other limits, and are read in `sdk`.

use std::io::Read;

use axum::{body::Body, http::HeaderMap};
use bytes::Bytes;
use faultgate_core::ingest::{PAYLOAD_BYTES_MAX, TooLarge};
use flate2::read::MultiGzDecoder;
use serde::de::DeserializeOwned;
use tonic::Status;

use super::refusal::header;

/// The body, which may come with gzip. The limit holds before and after unpacking.
pub(super) async fn read(headers: &HeaderMap, body: Body) -> Result<Bytes, Status> {
    let body = axum::body::to_bytes(body, PAYLOAD_BYTES_MAX).await;
    let body = body.map_err(|_| too_large())?;
    match header(headers, "content-encoding").map(str::to_lowercase).as_deref() {
        None | Some("identity") => Ok(body),
        Some("gzip") => gunzip(&body),
        Some(_) => Err(Status::invalid_argument(
            "this Content-Encoding is not supported; use gzip or none",
        )),
    }
}

/// The body as a request in JSON. An empty one is a request with no field set.
pub(super) async fn read_json<T: DeserializeOwned + Default>(headers: &HeaderMap, body: Body) -> Result<T, Status> {
    let body = read(headers, body).await?;
    if body.trim_ascii().is_empty() {
        return Ok(T::default());
    }
    let parsed = serde_json::from_slice(&body);
    parsed.map_err(|error| Status::invalid_argument(format!("the body is not the request as JSON: {error}")))
}

fn gunzip(packed: &[u8]) -> Result<Bytes, Status> {
    let mut plain = Vec::new();
    let mut decoder = MultiGzDecoder::new(packed).take(PAYLOAD_BYTES_MAX as u64 + 1);
    if let Err(error) = decoder.read_to_end(&mut plain) {
        return Err(Status::invalid_argument(format!("the body is not gzip: {error}")));
    }
    if plain.len() > PAYLOAD_BYTES_MAX {
        return Err(too_large());
    }
    Ok(plain.into())
}

fn too_large() -> Status {
    Status::out_of_range(TooLarge::Payload.to_string())
}
