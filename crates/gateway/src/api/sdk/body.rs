//! Reads and unpacks an SDK's request. The limit, `api.sdk_body_bytes`, holds before and after unpacking.

use std::io::{self, Read};

use axum::body::Body;
use bytes::Bytes;
use faultgate_core::model::units::Size;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use futures_util::StreamExt;
use ruzstd::decoding::StreamingDecoder;
use tonic::Status;

/// The most that a sender may ask of an HTTP receiver.
const ZSTD_WINDOW_BYTES_MAX: u64 = 8 << 20;
/// How a Brotli stream starts if it asks for a window beyond the standard's 16 MiB.
const BROTLI_LARGE_WINDOW: u8 = 0x11;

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
    let encoding = encoding.unwrap_or_default().to_ascii_lowercase();
    let mut plain = Vec::new();
    let unpacked = match &*encoding {
        "" | "identity" => return Ok(body),
        "gzip" => fill(&mut plain, MultiGzDecoder::new(&body[..]), limit),
        "deflate" => fill(&mut plain, ZlibDecoder::new(&body[..]), limit),
        "br" if body.first() == Some(&BROTLI_LARGE_WINDOW) => Err(io::Error::other("its window is too large")),
        "br" => fill(
            &mut plain,
            brotli_decompressor::Decompressor::new(&body[..], 4096),
            limit,
        ),
        "zstd" => fill_from_zstd(&mut plain, &body, limit),
        _ => {
            return Err(Status::invalid_argument(
                "this compression is not supported; use gzip, deflate, br or zstd",
            ));
        }
    };
    unpacked.map_err(|error| Status::invalid_argument(format!("the body is not {encoding}: {error}")))?;
    if plain.len() as u64 > limit.0 {
        Err(too_large(limit))
    } else {
        Ok(plain.into())
    }
}

/// Stops one byte past the limit.
fn fill(plain: &mut Vec<u8>, from: impl Read, limit: Size) -> io::Result<()> {
    from.take(limit.0.saturating_add(1) - plain.len() as u64)
        .read_to_end(plain)
        .map(drop)
}

fn fill_from_zstd(plain: &mut Vec<u8>, mut frames: &[u8], limit: Size) -> io::Result<()> {
    while !frames.is_empty() && plain.len() as u64 <= limit.0 {
        let frame = StreamingDecoder::new_with_max_window_size(&mut frames, ZSTD_WINDOW_BYTES_MAX);
        fill(plain, frame.map_err(io::Error::other)?, limit)?;
    }
    Ok(())
}

fn too_large(limit: Size) -> Status {
    Status::out_of_range(format!(
        "the body is over the limit of {limit}, packed or unpacked; send smaller batches, or raise api.sdk_body_bytes"
    ))
}
