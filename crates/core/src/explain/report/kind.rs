//! Sorts codes into the ten kinds of cause.

use std::sync::LazyLock;

use faultgate_proto::v1::{Category, CauseKind};
use regex::Regex;

use super::pattern::pattern;

/// What compilers say, and the code that is more exact than `BUILD_FAILED`. The first match wins.
static DIAGNOSTICS: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
    let types = "mismatched types|incompatible (pointer )?type|conflicting types|not assignable|invalid operands|\
        cannot convert|invalid conversion|cannot use .* as |trait bound|too (few|many) arguments|\
        error\\[E0(061|277|308|369)\\]";
    let names = "undeclared|not declared|undefined( reference| symbol|:)|implicit declaration|unknown type name|\
        cannot find|unresolved|failed to resolve|no (method|member|field) named";
    let syntax = "error: expected|(unclosed|closing) delimiter|unterminated|missing terminating|stray |' expected|\
        illegal start|unknown start of token";
    [
        (pattern(types), "TYPE_ERROR"),
        (pattern(names), "MISSING_SYMBOL"),
        (pattern(syntax), "SYNTAX_ERROR"),
    ]
});

/// Limits that share a code with mistakes of another kind.
static EXHAUSTED: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i)eaddrinuse|already (in use|allocated)|efbig|file too large|file size limit|fork: "));

/// The code for a compiler's or a linker's message.
pub(super) fn of_diagnostic(message: &str) -> &'static str {
    DIAGNOSTICS
        .iter()
        .find(|(wording, _)| wording.is_match(message))
        .map_or("BUILD_FAILED", |&(_, code)| code)
}

pub(super) fn of(code: &str, category: Category, message: &str) -> CauseKind {
    let code = if code == "BUILD_FAILED" {
        of_diagnostic(message)
    } else {
        code
    };
    match code {
        "FILE_NOT_FOUND" | "FILE_ACCESS_DENIED" | "READ_ONLY_STORAGE" => CauseKind::FileAccess,
        "MISSING_SYMBOL" => CauseKind::FunctionError,
        "SYNTAX_ERROR" => CauseKind::SyntaxError,
        "ASSERTION_FAILED" => CauseKind::AssertionFailure,
        "TYPE_ERROR" | "NULL_REFERENCE" => CauseKind::TypeError,
        "UPSTREAM_TIMEOUT" => CauseKind::Timeout,
        "OUT_OF_MEMORY" => CauseKind::MemoryError,
        "DISK_FULL"
        | "TOO_MANY_FILES"
        | "TOO_MANY_CONNECTIONS"
        | "RESOURCE_BUSY"
        | "OVERLOADED"
        | "RATE_LIMITED"
        | "QUOTA_EXHAUSTED"
        | "QUOTA_LOW" => CauseKind::ResourceError,
        "UPSTREAM_ERROR" | "SERVICE_STARTING" => CauseKind::NetworkError,
        _ if EXHAUSTED.is_match(message) => CauseKind::ResourceError,
        _ if category == Category::Network => CauseKind::NetworkError,
        _ => CauseKind::Unknown,
    }
}
