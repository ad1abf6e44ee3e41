//! Two indexes over services and scopes, which the parts of the engine share.

mod finder;
mod holders;

pub(super) use finder::{Filing, Finder, Label, Labels, ScopePath, Shelf};
pub(super) use holders::Holders;
