//! What has gathered for each condition's next notice, besides its count.
//!
//! None of it is in the journal: after a takeover, a notice shows an older sample and fewer ids.

use crate::model::{names::ConditionNumber, text};

const CORRELATION_IDS_MAX: usize = 10;
/// The bytes of undecoded samples, in all. When they are spent, notices show an older sample.
const SAMPLE_BYTES_MAX: usize = 2 << 20;

#[derive(Debug, Default)]
pub(crate) struct Gathered {
    /// The latest failure, still encoded. It is decoded only if a notice needs it.
    pub latest_failure: Vec<u8>,
    pub correlation_ids: Vec<String>,
}

#[derive(Debug, Default)]
pub(super) struct Gathering {
    by_condition: foldhash::HashMap<ConditionNumber, Gathered>,
    sample_bytes: usize,
}

impl Gathering {
    pub(super) fn add(&mut self, number: ConditionNumber, correlation_id: &str, failure: Option<&[u8]>) {
        let Gathered {
            latest_failure,
            correlation_ids,
        } = self.by_condition.entry(number).or_default();
        let has_room = correlation_ids.len() < CORRELATION_IDS_MAX;
        if has_room && !correlation_id.is_empty() && !correlation_ids.iter().any(|id| id == correlation_id) {
            correlation_ids.push(text::name(correlation_id).into_owned());
        }

        let capacity = latest_failure.capacity();
        let room = capacity + SAMPLE_BYTES_MAX.saturating_sub(self.sample_bytes);
        if let Some(failure) = failure.filter(|failure| failure.len() <= room) {
            latest_failure.clear();
            latest_failure.extend_from_slice(failure);
            self.sample_bytes += latest_failure.capacity() - capacity;
        }
    }

    pub(super) fn take(&mut self, number: ConditionNumber) -> Gathered {
        let gathered = self.by_condition.remove(&number).unwrap_or_default();
        self.sample_bytes -= gathered.latest_failure.capacity();
        gathered
    }

    /// The conditions that have something gathered, and the bytes of their samples.
    #[cfg(test)]
    pub(super) fn size(&self) -> (Vec<ConditionNumber>, usize) {
        (self.by_condition.keys().copied().collect(), self.sample_bytes)
    }
}
