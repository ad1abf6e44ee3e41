//! Tells by its members what a JSON object is: a wrapped record, a bare failure, or neither.

use super::{
    json_value::{Json, Object},
    schema::{self, Schema},
};

/// The kinds of record but `calls`, which has a stricter test.
const KINDS: [(&str, u32); 4] = [
    ("failure", schema::RECORD_FAILURE),
    ("outcome", schema::RECORD_OUTCOME),
    ("quota", schema::RECORD_QUOTA),
    ("heartbeat", schema::RECORD_HEARTBEAT),
];

/// Whether it is a failure, or wraps a record of any kind.
pub(super) fn is_record(object: &Object<'_>) -> bool {
    is_failure(object) || kind_of(object).is_some()
}

/// Whether it is written for this gateway, as no other program's error body is.
pub(super) fn is_addressed(object: &Object<'_>) -> bool {
    has_scope(object) || kind_of(object).is_some()
}

fn has_scope(object: &Object<'_>) -> bool {
    object.get("scope").or_else(|| object.get("sessionid")).is_some()
}

/// Whether a bare failure has a scope inside a wrapper that is not opened.
pub(super) fn hides_scope(object: &Object<'_>) -> bool {
    let wrappers = KINDS.iter().map(|(name, ..)| *name).chain(["records"]);
    let mut wrapped = wrappers.filter_map(|name| object.get(name)).flat_map(Json::elements);
    wrapped.any(|inner| inner.with_object(is_addressed) == Some(true))
}

/// Whether it could be a failure with this code just as well as an outcome that the code narrows.
pub(super) fn is_outcome_beside_code(object: &Object<'_>) -> bool {
    let has_kind = |outcome: Json<'_>| outcome.with_object(|inner| inner.get("kind").is_some()) == Some(true);
    object.get("outcome").is_some_and(has_kind) && object.get("message").or_else(|| object.get("error")).is_none()
}

/// A bare failure may have an unknown field that happens to be called `quota` or `records`.
pub(super) fn has_own_account(object: &Object<'_>) -> bool {
    ["code", "message", "error"]
        .iter()
        .any(|name| object.get(name).is_some())
}

/// The kind of record that it wraps: its number in `Record`, its fields and its value.
pub(super) fn kind_of<'a>(object: &Object<'a>) -> Option<(u32, Schema, Json<'a>)> {
    if has_own_account(object) {
        return None;
    }
    let kind = KINDS
        .iter()
        .find_map(|&(name, number)| Some((number, object.get(name)?)));
    let (number, value) = kind.or_else(|| Some((schema::RECORD_CALLS, calls_in(object)?)))?;
    Some((number, schema::of_kind(number), value))
}

/// A bare failure could always have a field of this name, so any sign of a failure outweighs it.
fn calls_in<'a>(object: &Object<'a>) -> Option<Json<'a>> {
    let calls = object.get("calls")?;
    let is_object = calls.with_object(|_| ()).is_some();
    (is_object && !is_failure(object)).then_some(calls)
}

/// Whether it has a field that could say what went wrong.
pub(super) fn is_failure(object: &Object<'_>) -> bool {
    let names = [
        "msg",
        "errortype",
        "httpstatus",
        "statuscode",
        "detail",
        "stack",
        "log",
        "title",
        "usermessage",
        "fallback",
    ];
    has_own_account(object)
        || names.iter().any(|name| object.get(name).is_some())
        || (object.get("name").is_some() && object.get("data").is_some_and(Json::is_object))
}
