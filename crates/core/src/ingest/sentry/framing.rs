//! Splits an envelope into its lines and items.

use super::envelope::Refused;
use crate::ingest::{
    json_value::{Json, Object},
    text,
};

const WRONG_LENGTH: Refused = Refused::Malformed("an item's length is not that of its payload");

/// Takes the next item, as its type and its payload.
pub(super) fn item<'a>(body: &mut &'a [u8]) -> Result<(String, &'a [u8]), Refused> {
    let (kind, length) = item_header(line(body))?;
    let Some(length) = length else {
        return Ok((kind, line(body)));
    };
    let payload = body.split_off(..length);
    let payload = payload.filter(|_| line(body).is_empty());
    let payload = payload.ok_or(WRONG_LENGTH)?;
    Ok((kind, payload))
}

/// An item's type, and its length unless its payload runs to the end of the line.
pub(super) fn item_header(line: &[u8]) -> Result<(String, Option<usize>), Refused> {
    with_object(line, "an item's header is not a JSON object", |header| {
        let kind = header.get("type").and_then(Json::string);
        let kind = kind.ok_or(Refused::Malformed("an item has no type"))?;
        let length = header.get("length").map(|length| length.source().parse());
        Ok((kind.into(), length.transpose().or(Err(WRONG_LENGTH))?))
    })?
}

/// Takes all up to the next newline, and that too.
pub(super) fn line<'a>(body: &mut &'a [u8]) -> &'a [u8] {
    let (line, rest) = body.split_at(memchr::memchr(b'\n', body).unwrap_or(body.len()));
    *body = rest.get(1..).unwrap_or_default();
    line
}

pub(super) fn with_object<T>(
    json: &[u8],
    otherwise: &'static str,
    read: impl FnOnce(&Object<'_>) -> T,
) -> Result<T, Refused> {
    let json = text::lossy(json);
    let object = Object::parse(&json);
    Ok(read(&object.ok_or(Refused::Malformed(otherwise))?))
}
