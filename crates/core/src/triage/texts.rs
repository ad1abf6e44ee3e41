//! What the rules read.

use std::borrow::Cow;

/// A failure's texts with their secrets masked. Rules read nothing else, so a failure is judged
/// alike whether or not it was redacted on its way in, and no secret enters a fingerprint.
pub(super) struct Texts<'a> {
    pub(super) code: &'a str,
    pub(super) error_type: Cow<'a, str>,
    pub(super) message: Cow<'a, str>,
    pub(super) detail: Cow<'a, str>,
    pub(super) log: Cow<'a, str>,
    pub(super) http_status: u32,
}
