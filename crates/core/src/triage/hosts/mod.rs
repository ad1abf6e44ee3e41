//! Hosts, and the names that they get as dependencies.
//!
//! `scan` finds the hosts in an error's text. `mention` and `links` judge each by the words around it,
//! `endpoint` spells the name, and `aliases` applies the user's `[[dependencies]]`.

mod aliases;
mod endpoint;
mod given;
mod lead;
mod links;
mod mention;
mod scan;
mod shape;

pub(super) use self::{
    aliases::Aliases,
    given::{NAME_BYTES_MAX, tidy},
    scan::called,
};
