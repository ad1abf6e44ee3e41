//! Enum values by the names that people use.

use crate::v1;

/// An enum whose values have short names: `network` for `CATEGORY_NETWORK`.
pub trait Named: Copy + Default + Into<i32> + TryFrom<i32> {
    /// The full protobuf name.
    fn full_name(self) -> &'static str;

    /// The name without the enum's prefix, in lower case.
    fn name(self) -> String {
        let prefix = Self::default().full_name().trim_end_matches("UNSPECIFIED");
        self.full_name().trim_start_matches(prefix).to_ascii_lowercase()
    }

    /// Every value but the unspecified one.
    fn all() -> impl Iterator<Item = Self> {
        (1..).map_while(|number| Self::try_from(number).ok())
    }

    /// Finds a value by its short or full name, in any case and with any separators.
    fn from_name(name: &str) -> Option<Self> {
        fn letters(text: &str) -> impl Iterator<Item = char> {
            text.chars()
                .filter(|c| c.is_alphanumeric())
                .map(|c| c.to_ascii_lowercase())
        }
        let prefix = Self::default().full_name().trim_end_matches("UNSPECIFIED");
        Self::all().chain([Self::default()]).find(|value| {
            let full = value.full_name();
            letters(name).eq(letters(full.trim_start_matches(prefix))) || letters(name).eq(letters(full))
        })
    }

    /// Like [`from_name`](Self::from_name), but never unspecified, and the error lists the choices.
    fn parse(name: &str) -> Result<Self, String> {
        Self::from_name(name).filter(|&value| value.into() != 0).ok_or_else(|| {
            format!(
                "{name:?} is not one of {}",
                Self::all().map(Self::name).collect::<Vec<_>>().join(", ")
            )
        })
    }
}

macro_rules! named {
    ($($name:ident),*) => {$(
        impl Named for v1::$name {
            fn full_name(self) -> &'static str {
                self.as_str_name()
            }
        }
    )*};
}

named!(
    ActionKind,
    Category,
    EndReason,
    Flaw,
    GapReason,
    Loudness,
    NoticeKind,
    OutcomeKind
);
named!(Severity, StatusLevel, Tier, TroubleKind);
named!(CauseKind, FeedbackKind, SuggestionSource);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_found_however_they_are_written() {
        for name in ["gave_up", "Gave Up", "gave-up", "gaveUp", " OUTCOME_KIND_GAVE_UP "] {
            assert_eq!(
                v1::OutcomeKind::from_name(name),
                Some(v1::OutcomeKind::GaveUp),
                "{name}"
            );
        }
        assert_eq!(v1::OutcomeKind::GaveUp.name(), "gave_up");
        assert_eq!(v1::Tier::parse("d"), Err(r#""d" is not one of a, b, c"#.into()));
    }
}
