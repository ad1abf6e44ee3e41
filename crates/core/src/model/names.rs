//! The names that the rules tell apart, each with a type of its own.
//!
//! A [`Scope`] or a [`Code`] is always tidy: it comes either from `new`, which tidies what a producer
//! wrote, or from `stored`, which takes what `new` gave earlier. Each can own its text or borrow it.

use std::{borrow::Cow, fmt};

use crate::model::{scope, text};

/// A condition's place in the order in which its lane opened them. Subscribers see an id made from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConditionNumber(pub u64);

/// Who is affected within a service, as a path such as `acme/chat7`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scope<Text = String>(Text);

/// What went wrong, as a word that programs can branch on, such as `UPSTREAM_TIMEOUT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Code<Text = String>(Text);

impl<'a> Scope<Cow<'a, str>> {
    /// Tidies a path that a producer or a subscriber wrote.
    pub fn new(path: &'a str) -> Self {
        Self(text::scope(path))
    }
}

impl<'a> Scope<&'a str> {
    /// The scope above all others.
    pub const WHOLE_SERVICE: Self = Self("");

    /// A path that is tidy already.
    pub const fn stored(path: &'a str) -> Self {
        Self(path)
    }

    /// The path.
    pub fn as_str(self) -> &'a str {
        self.0
    }

    /// Whether `inner` is this scope or lies below it.
    pub fn contains(self, inner: Scope<&str>) -> bool {
        scope::contains(self.0, inner.0)
    }

    /// The closest scope that contains both.
    pub fn shared_with(self, other: Scope<&str>) -> Self {
        Self(scope::shared(self.0, other.0))
    }

    /// The parts of the path, from the widest to the narrowest.
    pub fn segments(self) -> impl Iterator<Item = &'a str> {
        self.0.split('/').filter(|segment| !segment.is_empty())
    }
}

impl<Text: AsRef<str>> Scope<Text> {
    /// The same scope, borrowing its text.
    pub fn borrowed(&self) -> Scope<&str> {
        Scope(self.0.as_ref())
    }
}

impl<'a> Code<Cow<'a, str>> {
    /// Tidies a code that a producer or a subscriber wrote. `None` if it is blank.
    pub fn new(code: &'a str) -> Option<Self> {
        let code = text::code(code);
        (!code.is_empty()).then_some(Self(code))
    }
}

impl<'a> Code<&'a str> {
    /// A code that is tidy already.
    pub const fn stored(code: &'a str) -> Self {
        Self(code)
    }

    /// The code as text.
    pub fn as_str(self) -> &'a str {
        self.0
    }
}

impl<Text: AsRef<str>> Code<Text> {
    /// The same code, borrowing its text.
    pub fn borrowed(&self) -> Code<&str> {
        Code(self.0.as_ref())
    }
}

impl<Text: AsRef<str>> fmt::Display for Code<Text> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_ref())
    }
}
