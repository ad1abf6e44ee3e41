//! Names, scopes, times and settings as plain data. Every other module may use these, and they use none.

pub mod by_name;
pub(crate) mod byte_search;
pub mod controls;
pub mod duration;
pub mod names;
pub mod recovery;
pub mod scope;
pub mod settings;
pub mod tally;
pub mod text;
pub mod units;
pub(crate) mod work;
