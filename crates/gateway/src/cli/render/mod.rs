//! Turns what a gateway says into text for a terminal. Whatever came over the wire goes through [`plain`].

mod condition;
mod endings;
mod feed;
mod lane;
pub(super) mod markdown;
mod numbers;
mod text;

pub(super) use self::{
    condition::standing,
    endings::{end_in_a_word, how_it_ended},
    feed::{FeedLines, failures},
    lane::{status, totals, trouble},
    numbers::{counted, date_and_time, length, number},
    text::{BOLD, DIM, GREEN, RED, YELLOW, json, line, paint, plain},
};
