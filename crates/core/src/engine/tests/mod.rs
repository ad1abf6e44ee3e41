//! Timelines on a virtual clock. Read `scenario` first; `kinds` has one test for each kind of
//! failure, `verdicts` one for each row of the first table in `docs/rules.md`, and `promises`
//! hunts for counterexamples from a seed.

mod batching;
mod counts;
mod evidence;
mod fast_path;
mod filters;
mod grouping;
mod guard;
mod history;
mod incident_views;
mod incidents;
mod kinds;
mod later_releases;
mod lifecycle;
mod limits;
mod model;
mod notes;
mod outcomes;
mod promises;
mod records;
mod recovery_rate;
mod room;
mod scenario;
mod senders;
mod signals;
mod subscribers;
mod tenants;
mod verdicts;
mod work;

use faultgate_proto::{
    Duration, Timestamp,
    v1::{OutcomeKind::*, *},
};

use self::{records::*, scenario::*};
use crate::{
    Millis,
    model::{
        settings::{Limits, Rules},
        tally::Counter,
        units::Size,
    },
};
