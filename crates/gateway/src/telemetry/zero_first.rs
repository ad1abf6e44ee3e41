//! Decides which series a scraper reads as zero.
//!
//! `rate()` cannot see a counter's first sample, so a failure that happens once would never show.
//! Each scraper therefore reads a new series as 0 once, and the true value from then on.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

/// A new scraper may be an old one at a new address, to which a zero would look like a restart and
/// have everything counted again. So it is given zeros only for series younger than this.
const YOUNG: Duration = Duration::from_secs(120);
/// A scraper that has been away for this long is new again.
const SCRAPER_KEPT: Duration = Duration::from_secs(600);
/// Scrapers remembered. While it is full, any other gets the true values.
pub(super) const SCRAPERS_MAX: usize = 256;

#[derive(Default)]
pub(super) struct ZeroFirst {
    births: HashMap<String, Instant>,
    last_scrapes: HashMap<IpAddr, Instant>,
}

impl ZeroFirst {
    pub(super) fn born(&mut self, series: String, now: Instant) {
        self.births.entry(series).or_insert(now);
    }

    /// Notes a scrape, and returns the series that it must read as zero.
    pub(super) fn scrape(&mut self, scraper: IpAddr, now: Instant) -> Unseen {
        self.last_scrapes
            .retain(|_, last| now.duration_since(*last) < SCRAPER_KEPT);
        let scraper = scraper.to_canonical();
        if self.last_scrapes.len() >= SCRAPERS_MAX && !self.last_scrapes.contains_key(&scraper) {
            return Unseen::None;
        }
        self.last_scrapes
            .insert(scraper, now)
            .map_or(Unseen::YoungAt(now), Unseen::BornSince)
    }

    pub(super) fn is_unseen(&self, series: &str, unseen: Unseen) -> bool {
        self.births.get(series).is_some_and(|&born| match unseen {
            Unseen::None => false,
            Unseen::BornSince(last) => born >= last,
            Unseen::YoungAt(now) => now.duration_since(born) < YOUNG,
        })
    }
}

/// The series that are new to one scrape.
#[derive(Clone, Copy)]
pub(super) enum Unseen {
    None,
    BornSince(Instant),
    YoungAt(Instant),
}
