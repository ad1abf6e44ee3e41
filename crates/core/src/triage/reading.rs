//! Reads one failure's texts: masks their secrets once, classifies them, and takes their fingerprint.
//!
//! With [`Readings`], an error that repeats with other numbers is searched and fingerprinted only once. Secrets,
//! `[[matches]]`, hosts and waits are looked for in every failure all the same.

use std::mem::size_of;

use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{
    classify::{self, Finding, Hit, Search},
    compiled::Triage,
    evidence::Evidence,
    fingerprint,
    stencil::{Blank, Stencil},
    texts::Texts,
};

/// A table that is full starts over. This many fill a hash table of 4,096 places.
const ENTRIES_MAX: usize = 3584;
/// About what an entry takes outside its table.
const ENTRY_HEAP_BYTES: usize = 32;

/// One failure's texts, which are prepared when they are first needed.
pub(crate) struct Reading<'a> {
    triage: &'a Triage,
    evidence: &'a Evidence<'a>,
    texts: Option<Texts<'a>>,
    earlier: Option<&'a mut Readings>,
}

impl<'a> Reading<'a> {
    pub(crate) fn new(triage: &'a Triage, evidence: &'a Evidence<'a>, mut earlier: Option<&'a mut Readings>) -> Self {
        if let Some(earlier) = &mut earlier {
            earlier.hash = None;
        }
        Self {
            triage,
            evidence,
            texts: None,
            earlier,
        }
    }

    /// Whether anything has asked for the texts.
    pub(super) fn has_begun(&self) -> bool {
        self.texts.is_some()
    }

    /// They lack the failure's code.
    pub(super) fn texts(&mut self) -> &Texts<'a> {
        self.parts().0
    }

    pub(super) fn classify(&mut self, code: &str) -> Option<Finding> {
        let (texts, earlier) = self.parts();
        let texts = Texts {
            code,
            error_type: texts.error_type.as_ref().into(),
            message: texts.message.as_ref().into(),
            detail: texts.detail.as_ref().into(),
            log: texts.log.as_ref().into(),
            http_status: texts.http_status,
        };
        match earlier {
            Some(earlier) => earlier.classify(&texts),
            None => classify::classify(&texts),
        }
    }

    pub(crate) fn fingerprint(&mut self) -> String {
        match self.parts() {
            (texts, Some(earlier)) => earlier.fingerprint(texts),
            (texts, None) => fingerprint::of(texts),
        }
    }

    fn parts(&mut self) -> (&Texts<'a>, Option<&mut Readings>) {
        let texts = self.texts.get_or_insert_with(|| self.triage.texts(self.evidence, ""));
        (texts, self.earlier.as_deref_mut())
    }
}

/// What was found in earlier texts, by a hash of their stencils and of the numbers that could have a part in it.
#[derive(Debug, Default)]
pub(crate) struct Readings {
    hits: HashMap<u64, Option<Hit<'static>>>,
    fingerprints: HashMap<u64, Fingerprint>,
    /// Those of the message, the detail and the log that are being read.
    stencils: [Stencil; 3],
    /// Of the error's type and the stencils. `None` until they are cut.
    hash: Option<u64>,
    scratch: Vec<u8>,
}

#[derive(Debug)]
enum Fingerprint {
    /// Errors that never repeat are spared the work of finding out more.
    SeenOnce,
    SameForAll(String),
    DependsOnBlanks,
}

impl Readings {
    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> usize {
        let blanks: usize = self.stencils.iter().map(|stencil| stencil.blanks.capacity()).sum();
        self.hits.capacity() * (size_of::<(u64, Hit<'_>)>() + ENTRY_HEAP_BYTES)
            + self.fingerprints.capacity() * (size_of::<(u64, Fingerprint)>() + ENTRY_HEAP_BYTES)
            + blanks * size_of::<Blank>()
            + self.scratch.capacity()
    }

    /// How many searches and how many fingerprints it remembers.
    #[cfg(test)]
    pub(super) fn counts(&self) -> [usize; 2] {
        let is_known = |known: &&Fingerprint| matches!(known, Fingerprint::SameForAll(_));
        [self.hits.len(), self.fingerprints.values().filter(is_known).count()]
    }

    fn classify(&mut self, texts: &Texts<'_>) -> Option<Finding> {
        let key = xxh3_64_with_seed(texts.code.as_bytes(), self.key(texts, classify::may_read));
        classify::classify_with(texts, |search: Search| {
            let [a, b, c, d] = texts.http_status.to_le_bytes();
            let key = xxh3_64_with_seed(&[a, b, c, d, search as u8], key);
            make_room(&mut self.hits);
            self.hits.entry(key).or_insert_with(|| search.run(texts)).clone()
        })
    }

    fn fingerprint(&mut self, texts: &Texts<'_>) -> String {
        let key = self.key(texts, fingerprint::may_read);
        let known = self.fingerprints.get(&key);
        if let Some(Fingerprint::SameForAll(fingerprint)) = known {
            return fingerprint.clone();
        }
        let fingerprint = fingerprint::of(texts);
        let learnt = match known {
            None => Fingerprint::SeenOnce,
            // A shape either leaves a number out or has all its digits, so one trial tells which.
            Some(Fingerprint::SeenOnce) if self.fingerprint_with_other_blanks(texts) == fingerprint => {
                Fingerprint::SameForAll(fingerprint.clone())
            }
            Some(_) => Fingerprint::DependsOnBlanks,
        };
        make_room(&mut self.fingerprints);
        self.fingerprints.insert(key, learnt);
        fingerprint
    }

    fn fingerprint_with_other_blanks(&self, texts: &Texts<'_>) -> String {
        let [message, detail, log] = &self.stencils;
        fingerprint::of(&Texts {
            error_type: texts.error_type.as_ref().into(),
            message: message.vary(&texts.message, fingerprint::may_read).into(),
            detail: detail.vary(&texts.detail, fingerprint::may_read).into(),
            log: log.vary(&texts.log, fingerprint::may_read).into(),
            ..*texts
        })
    }

    /// The same for texts that differ only in blanks which `is_read` does not pick.
    fn key(&mut self, texts: &Texts<'_>, is_read: impl Fn(&str, &Blank) -> bool) -> u64 {
        let bodies = [&texts.message, &texts.detail, &texts.log];
        let hash = *self.hash.get_or_insert_with(|| {
            let seed = xxh3_64(texts.error_type.as_bytes());
            let stencils = self.stencils.iter_mut().zip(bodies);
            stencils.fold(seed, |hash, (stencil, body)| stencil.cut(body, hash, &mut self.scratch))
        });
        let stencils = self.stencils.iter().zip(bodies);
        // The rotation tells a number in one text from the same number at the same place in the next.
        stencils.fold(hash, |hash, (stencil, body)| {
            stencil.fill(body, hash.rotate_left(1), &is_read)
        })
    }
}

fn make_room<Known>(table: &mut HashMap<u64, Known>) {
    if table.len() == ENTRIES_MAX {
        table.clear();
    }
}
