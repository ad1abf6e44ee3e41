//! One call to a dependency.

use tokio::time::Instant;

/// What is known of a call when it begins.
#[derive(Debug)]
pub(crate) struct Permit {
    pub began: Instant,
    /// The id of the condition whose probe it is.
    pub probe_of: Option<String>,
}

impl Permit {
    /// For an ordinary call.
    pub(crate) fn now() -> Self {
        Self {
            began: Instant::now(),
            probe_of: None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Call<'a> {
    pub dependency: &'a str,
    pub scope: &'a str,
    pub permit: &'a Permit,
}
