//! Remembers the verdicts that a failure's short fields settle, and what was read in its texts, so that a storm is
//! judged once.

use crate::triage::{Evidence, Policy, Reading, Readings, Triage, Verdict, tier};

/// When it is full it starts over, which costs a flood of codes no more than having no memo.
const VERDICTS_MAX: usize = 1024;
const KEY_BYTES_MAX: usize = 256;

/// About what one entry takes, with its texts.
const VERDICT_BYTES: usize = 256;

/// It must be dropped with the policy that filled it.
#[derive(Debug, Default)]
pub(super) struct Memo {
    verdicts: Verdicts,
    readings: Readings,
}

impl Memo {
    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        self.verdicts.verdicts.len()
    }

    /// Starts over if it takes more than `bytes_max`. Returns what it takes then.
    pub(super) fn trim(&mut self, bytes_max: usize) -> usize {
        let bytes = self.verdicts.verdicts.capacity() * VERDICT_BYTES + self.readings.bytes();
        if bytes <= bytes_max {
            return bytes;
        }
        *self = Self::default();
        0
    }

    /// What triage says of `evidence`, with the fingerprint that its condition has.
    pub(super) fn judge<'a>(&'a mut self, policy: &'a Policy, service: &str, evidence: &Evidence<'a>) -> Verdict<'a> {
        let mut reading = Reading::new(&policy.triage, evidence, Some(&mut self.readings));
        let mut verdict = self.verdicts.judge(&policy.triage, service, evidence, &mut reading);
        let texts = [evidence.error_type, evidence.message, evidence.detail, evidence.log];
        if tier::splits(&verdict, &policy.rules) && texts.iter().any(|text| !text.is_empty()) {
            verdict.fingerprint = reading.fingerprint().into();
        }
        verdict
    }
}

#[derive(Debug, Default)]
struct Verdicts {
    places: foldhash::HashMap<Box<[u8]>, usize>,
    verdicts: Vec<Verdict<'static>>,
    key: Vec<u8>,
}

impl Verdicts {
    fn judge<'a>(
        &'a mut self,
        triage: &'a Triage,
        service: &str,
        evidence: &Evidence<'a>,
        reading: &mut Reading<'_>,
    ) -> Verdict<'a> {
        let Evidence {
            code,
            category,
            severity,
            retryable,
            fingerprint,
            warning,
            http_status,
            ..
        } = *evidence;
        if code.is_empty() || service.len() + code.len() + fingerprint.len() > KEY_BYTES_MAX {
            return triage.judge_reading(service, evidence, reading);
        }
        let [low, high, ..] = http_status.min(0xffff).to_le_bytes();
        let flags = [
            category as u8,
            severity as u8,
            retryable.map_or(2, u8::from),
            warning.into(),
            low,
            high,
        ];
        let key = join(&mut self.key, flags, [service, code, fingerprint]);
        if let Some(&place) = self.places.get(key) {
            let known = &self.verdicts[place];
            return Verdict {
                code: (&*known.code).into(),
                fingerprint: (&*known.fingerprint).into(),
                ..*known
            };
        }

        let verdict = triage.judge_reading(service, evidence, reading);
        if !verdict.read_text {
            if self.verdicts.len() == VERDICTS_MAX {
                self.verdicts.clear();
                self.places.clear();
            }
            self.places.insert(key.into(), self.verdicts.len());
            let (code, fingerprint) = (verdict.code.to_string().into(), verdict.fingerprint.to_string().into());
            self.verdicts.push(Verdict {
                code,
                fingerprint,
                ..verdict
            });
        }
        verdict
    }
}

/// One key for a map out of several parts, each ended by a byte that no text has.
fn join<'b>(bytes: &'b mut Vec<u8>, flags: [u8; 6], parts: [&str; 3]) -> &'b [u8] {
    bytes.clear();
    bytes.extend_from_slice(&flags);
    for part in parts {
        bytes.extend_from_slice(part.as_bytes());
        bytes.push(0xff);
    }
    bytes
}
