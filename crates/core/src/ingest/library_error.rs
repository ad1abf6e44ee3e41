//! Tells a library's error, which a producer has passed on as JSON, from a failure that the producer wrote.
//!
//! Both have a `code`. The producer's is final. A library's, such as `insufficient_quota` or `ECONNABORTED`, is only
//! evidence for the classifier, so that one fault has one code by every route.

use super::json_value::{Json, Object, is_named};

/// What Node, axios and OpenSSL call a call that failed.
const NODE_CODES: [&str; 21] = [
    "EAI_AGAIN",
    "ECONNABORTED",
    "ECONNREFUSED",
    "ECONNRESET",
    "EHOSTUNREACH",
    "ENETUNREACH",
    "ENOTFOUND",
    "EPIPE",
    "EPROTO",
    "ETIMEDOUT",
    "ABORT_ERR",
    "ERR_BAD_REQUEST",
    "ERR_BAD_RESPONSE",
    "ERR_CANCELED",
    "ERR_NETWORK",
    "ERR_TLS_CERT_ALTNAME_INVALID",
    "CERT_HAS_EXPIRED",
    "DEPTH_ZERO_SELF_SIGNED_CERT",
    "SELF_SIGNED_CERT_IN_CHAIN",
    "UNABLE_TO_GET_ISSUER_CERT_LOCALLY",
    "UNABLE_TO_VERIFY_LEAF_SIGNATURE",
];
const UNDICI_PREFIX: &str = "UND_ERR_";
/// These are known for OpenAI's even without the rest of its error.
const OPENAI_CODES: [&str; 6] = [
    "billing_hard_limit_reached",
    "context_length_exceeded",
    "insufficient_quota",
    "invalid_api_key",
    "model_not_found",
    "rate_limit_exceeded",
];

/// Whether `object` is a library's error. It `is_wrapped` if it is the `error` of another object.
pub(super) fn is_library_error(object: &Object<'_>, is_wrapped: bool) -> bool {
    if has(object, "category") || has(object, "retryable") {
        return false;
    }
    let Some(code) = object.get("code").and_then(Json::scalar) else {
        // `fetch` says in its cause what went wrong.
        return is_wrapped && object.get("cause").is_some_and(Json::is_object);
    };
    if is_wrapped && OPENAI_CODES.contains(&&*code) {
        return true;
    }
    is_from_node(object, &code, is_wrapped) || is_from_openai(object, &code)
}

fn is_from_node(object: &Object<'_>, code: &str, is_wrapped: bool) -> bool {
    let is_errno = has(object, "syscall") && code.starts_with('E') && code.bytes().all(|b| b.is_ascii_uppercase());
    let is_known = NODE_CODES.contains(&code) || code.starts_with(UNDICI_PREFIX);
    // Only axios has a `config` in its errors.
    let is_whole_error = is_wrapped || has(object, "syscall") || has(object, "config");
    let name = object.get("name").and_then(Json::string).unwrap_or_default();
    let is_dom_exception = matches!((&*name, code), ("AbortError", "20") | ("TimeoutError", "23"));
    is_errno || (is_known && is_whole_error) || is_dom_exception
}

fn is_from_openai(object: &Object<'_>, code: &str) -> bool {
    let code_of = |body: &Object<'_>| Some(body.get("code")?.scalar()?.into_owned());
    match object.get("error").and_then(|body| body.with_object(code_of)?) {
        // The SDK's error repeats the code of the body in it, unless the producer has put its own there.
        Some(of_body) => of_body == code && has(object, "headers") && has(object, "status"),
        // Stripe's body is alike but for the link, and has codes for which the catalog has none.
        None => {
            let is_alike = has(object, "type") && has(object, "param") && !code.contains(char::is_uppercase);
            is_alike && !has(object, "docurl")
        }
    }
}

/// A member counts even if it is null.
fn has(object: &Object<'_>, name: &str) -> bool {
    object.get(name).is_some() || object.nulls.iter().any(|key| is_named(key, name))
}
