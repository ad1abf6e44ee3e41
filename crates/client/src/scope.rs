//! Scopes, which are paths such as `acme/chat7`.

use std::borrow::Cow;

/// For `acme/chat7`: the whole service, `acme` and `acme/chat7`.
pub(crate) fn at_and_above(scope: &str) -> impl Iterator<Item = &str> {
    let parents = scope.match_indices('/').map(|(slash, _)| &scope[..slash]);
    [""].into_iter().chain(parents).chain([scope])
}

/// The scope as the gateway spells it: without empty segments, or spaces around one.
pub(crate) fn tidy(scope: &str) -> Cow<'_, str> {
    let is_tidy = |segment: &str| !segment.is_empty() && segment.trim() == segment;
    if scope.is_empty() || scope.split('/').all(is_tidy) {
        return scope.into();
    }
    let segments = scope.split('/').map(str::trim).filter(|segment| !segment.is_empty());
    segments.collect::<Vec<_>>().join("/").into()
}
