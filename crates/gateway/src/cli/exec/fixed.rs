//! Decides which earlier failures a run of tests shows to be fixed.
//!
//! A run of tests never ends its whole stage. If it names the tests that passed, it ends their failures, whichever
//! command had them failing. If it names only those that failed, it ends the other tests of the same command, unless
//! the runner stopped early or could not load a file. A fix counts as having worked for each test that ends, and
//! against the others only if none does.
//!
//! Runs are compared by listing the conditions, which reaches back `tier_c_quiet`. Without the right to do so, a
//! test ends only when its whole command succeeds.

use std::{cmp::Reverse, collections::BTreeSet};

use faultgate_core::explain::test_run::{Ending, TestFingerprint, TestHash, TestRun};
use faultgate_proto::v1::{Condition, Outcome};

/// Keeps the outcomes of one run well within a batch.
const OUTCOMES_MAX: usize = 500;
/// Flags with which a runner stops at its first failure without saying so.
const STOP_EARLY_FLAGS: [&str; 6] = ["-b", "--bail", "-f", "-failfast", "--failfast", "--fail-fast"];

/// A command that ran tests.
pub(super) struct Run<'a> {
    pub(super) tests: &'a TestRun,
    pub(super) command: &'a [String],
    pub(super) succeeded: bool,
    pub(super) leg: &'a str,
    /// With `--correlation-id`, earlier runs of the same work may have had other arguments.
    pub(super) arguments_vary: bool,
}

/// What a run says of earlier failures.
#[derive(Default)]
pub(super) struct Fixed {
    /// One for each failure that it shows to be over, the latest first.
    pub(super) outcomes: Vec<Outcome>,
    /// At least one test that was failing passes now.
    pub(super) fixes_a_test: bool,
    /// A test that this command had failing has not passed, so an outcome for the whole command would say too much.
    pub(super) leaves_a_test: bool,
}

/// What a run says of one earlier failure.
enum Finding {
    /// The test passed, whichever command had it failing.
    Passed,
    /// It is over if this same command had it failing.
    NotSeenAgain,
    MayStillFail,
}

impl Run<'_> {
    /// `recovery` is the outcome for the whole command, which each of the result's narrows to one fingerprint.
    pub(super) fn compare(&self, mut earlier: Vec<Condition>, recovery: &Outcome) -> Fixed {
        let mut fixed = Fixed::default();
        let mut seen = BTreeSet::new();
        earlier.sort_by_key(|condition| Reverse(condition.last_seen.map(|time| time.millis())));
        // A token without the `details` right sees no fingerprints.
        for condition in earlier.into_iter().filter(|it| !it.fingerprint.is_empty()) {
            let sample = condition.sample.unwrap_or_default();
            let is_own = recovery.correlation_ids.contains(&sample.correlation_id);
            let test = TestFingerprint::read(&condition.fingerprint);
            let finding = match test {
                _ if sample.work.unwrap_or_default().stage != recovery.stage => continue,
                Some(test) if test.is_of_leg(self.leg) => self.finding_for(test.test),
                None if is_own && self.succeeded => Finding::NotSeenAgain,
                _ => continue,
            };
            let mut outcome = Outcome {
                fingerprint: condition.fingerprint.clone(),
                ..recovery.clone()
            };
            match finding {
                Finding::Passed => {
                    outcome.correlation_ids.clear();
                    fixed.fixes_a_test = true;
                }
                Finding::NotSeenAgain => fixed.fixes_a_test |= is_own && test.is_some(),
                Finding::MayStillFail => {
                    fixed.leaves_a_test |= is_own;
                    continue;
                }
            }
            if fixed.outcomes.len() < OUTCOMES_MAX && seen.insert(outcome.fingerprint.clone()) {
                fixed.outcomes.push(outcome);
            }
        }
        fixed
    }

    fn finding_for(&self, test: TestHash) -> Finding {
        let was_asked_for = || self.command.iter().any(|word| TestHash::of(word) == test);
        match self.tests.ending_of(test) {
            Some(Ending::Passed) => Finding::Passed,
            Some(Ending::Failed | Ending::Skipped) => Finding::MayStillFail,
            None if self.tests.names_passes => Finding::MayStillFail,
            None if self.succeeded && was_asked_for() => Finding::Passed,
            None if self.ran_every_test() => Finding::NotSeenAgain,
            None => Finding::MayStillFail,
        }
    }

    fn ran_every_test(&self) -> bool {
        let words = self.command.iter().flat_map(|word| word.split([' ', '=']));
        let stops_early = words.into_iter().any(|word| STOP_EARLY_FLAGS.contains(&word));
        let is_subset = self.arguments_vary && self.tests.is_filtered;
        !is_subset && (self.succeeded || (self.tests.ran_to_the_end && !stops_early))
    }
}
