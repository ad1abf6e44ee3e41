//! Scopes as paths. `acme` is above `acme/chat7`, and has nothing to do with `acme2`.

/// Whether `inner` is `outer` or lies below it.
pub fn contains(outer: &str, inner: &str) -> bool {
    outer.is_empty()
        || inner
            .strip_prefix(outer)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// `scope` and every scope above it, closest first.
pub fn at_and_above(scope: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(scope), |scope| {
        (!scope.is_empty()).then(|| scope.rsplit_once('/').map_or("", |(parent, _)| parent))
    })
}

/// The closest scope that contains both.
pub fn shared<'a>(one: &'a str, other: &str) -> &'a str {
    at_and_above(one).find(|outer| contains(outer, other)).unwrap_or("")
}

/// A form of `scope` that is a prefix of exactly the scopes that it contains, for range queries.
pub fn as_prefix(scope: &str) -> String {
    if scope.is_empty() {
        String::new()
    } else {
        format!("{scope}/")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scopes_nest_by_whole_segments() {
        assert!(contains("", "acme") && contains("acme", "acme") && contains("acme", "acme/chat7"));
        assert!(!contains("acme", "acme2") && !contains("acme/chat7", "acme") && !contains("acme", ""));
        assert_eq!(at_and_above("a/b").collect::<Vec<_>>(), ["a/b", "a", ""]);
        assert_eq!((shared("a/b/c", "a/b/d"), shared("a/b", "a2/b")), ("a/b", ""));
    }
}
