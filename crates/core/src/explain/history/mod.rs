//! What a lane remembers of failures once their conditions are gone, and what that adds to a report.
//!
//! A `HistoryEntry` counts the failures of one service, code and fingerprint, and holds their fixes.
//! `OpenSuggestions` are those that were shown for one failure and still wait for its outcome.
//! The engine writes both, and [`recall()`] reads them.

mod recall;
mod rows;
mod subject;

pub(crate) use self::subject::history_key_of;
pub use self::{
    recall::{excerpt, recall},
    subject::Subject,
};
pub(crate) use super::fix::{NOTE_ID, note, record_of};
