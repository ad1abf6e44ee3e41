//! JSON read one level at a time. A tree of a whole payload could take a hundred times its size,
//! and would refuse all of it for one number out of range or half a surrogate pair.

use std::{borrow::Cow, fmt};

use serde::{
    Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{non_finite, text};

/// The source text of one well-formed value.
#[derive(Clone, Copy)]
pub(super) struct Json<'a>(&'a str);

impl<'a> From<&'a RawValue> for Json<'a> {
    fn from(raw: &'a RawValue) -> Self {
        Self(raw.get())
    }
}

impl<'a> Json<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str::<&RawValue>(text).ok().map(Self::from)
    }

    pub(super) fn source(self) -> &'a str {
        self.0
    }

    pub(super) fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub(super) fn is_bool(self) -> bool {
        matches!(self.0, "true" | "false")
    }

    /// Whether the producer wrote a bare `NaN`, `Infinity` or `-Infinity`.
    pub(super) fn is_non_finite(self) -> bool {
        non_finite::is_stand_in(self.0)
    }

    pub(super) fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub(super) fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub(super) fn string(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if !inner.contains('\\') {
            return Some(inner.into());
        }
        serde_json::Deserializer::from_str(self.0)
            .deserialize_bytes(LossyString)
            .ok()
            .map(Cow::Owned)
    }

    /// A string's content, or a number or boolean as it was written.
    pub(super) fn scalar(self) -> Option<Cow<'a, str>> {
        self.string()
            .or_else(|| (!self.is_object() && !self.is_array() && !self.is_null()).then_some(self.0.into()))
    }

    /// An array's elements. Any other value is a list of one.
    pub(super) fn elements(self) -> Vec<Self> {
        if !self.is_array() {
            return vec![self];
        }
        serde_json::from_str::<Vec<&RawValue>>(self.0)
            .unwrap_or_default()
            .into_iter()
            .map(Self::from)
            .collect()
    }

    /// An object's members in order.
    pub(super) fn object(self) -> Option<Object<'a>> {
        self.is_object()
            .then(|| serde_json::Deserializer::from_str(self.0).deserialize_map(Members).ok())?
    }

    /// Calls `read` with an object, which may have been written inside a string.
    pub(super) fn with_object<T>(self, read: impl FnOnce(&Object<'_>) -> T) -> Option<T> {
        match self.string() {
            Some(text) => Some(read(&Json::parse(&non_finite::quote(&text))?.object()?)),
            None => Some(read(&self.object()?)),
        }
    }
}

pub(super) struct Object<'a> {
    /// Those that are not `null`.
    pub(super) members: Vec<(Cow<'a, str>, Json<'a>)>,
    /// The keys of the others.
    pub(super) nulls: Vec<Cow<'a, str>>,
}

impl<'a> Object<'a> {
    /// `None` unless `text` is one well-formed object.
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let mut reader = serde_json::Deserializer::from_str(text);
        let object = reader.deserialize_map(Members).ok()?;
        reader.end().ok().map(|()| object)
    }

    /// The last member whose key is `name`, but for case and separators.
    pub(super) fn get(&self, name: &str) -> Option<Json<'a>> {
        self.members
            .iter()
            .rev()
            .find(|(key, _)| is_named(key, name))
            .map(|member| member.1)
    }
}

/// The first letter alone settles nearly every comparison.
#[inline]
pub(super) fn is_named(key: &str, name: &str) -> bool {
    key.bytes().next().map(|b| b.to_ascii_lowercase()) == name.bytes().next()
        && key
            .bytes()
            .filter(|b| !b"_- ".contains(b))
            .map(|b| b.to_ascii_lowercase())
            .eq(name.bytes())
}

struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Object<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Object<'a>, A::Error> {
        let mut object = Object {
            members: Vec::new(),
            nulls: Vec::new(),
        };
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            let key = Json::from(key).string().unwrap_or_default();
            if Json::from(value).is_null() {
                object.nulls.push(key);
            } else {
                object.members.push((key, value.into()));
            }
        }
        Ok(object)
    }
}

/// JavaScript leaves half a surrogate pair wherever it cuts a string through an emoji.
struct LossyString;

impl Visitor<'_> for LossyString {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(text::lossy(bytes).into_owned())
    }
}
