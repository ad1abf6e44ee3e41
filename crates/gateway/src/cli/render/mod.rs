//! Turns what a gateway says into text for a terminal. Whatever came over the wire goes through [`plain`].

mod condition;
mod feed;
mod lane;
mod numbers;
mod text;

pub(super) use self::{
    condition::standing,
    feed::{FeedLines, failures},
    lane::{status, totals, trouble},
    numbers::{counted, number},
    text::{BOLD, DIM, json, paint, plain},
};
