//! Gives a sample the words and actions that its producer left out.

use faultgate_proto::v1::{Action, ActionKind, Category, Failure};

use super::{
    catalog::{Entry, UNKNOWN_INBOUND, label},
    compiled::Triage,
    evidence::Evidence,
    reading::Reading,
};

impl Triage {
    /// Fills in the title, user message and actions that a kept sample lacks. Its service, code,
    /// category, severity and retryable are final by now.
    pub fn complete(&self, sample: &mut Failure) {
        let listed = self.catalog.get(&sample.service, &sample.code);
        // Advice for the category that the producer gave says more than that for an unknown failure.
        let fits = |entry: &&Entry| entry.category.is_none_or(|category| category == sample.category());
        let own = listed.filter(|entry| sample.code != UNKNOWN_INBOUND || fits(entry));
        let meant = if listed.is_some_and(|entry| entry.category.is_some()) {
            None
        } else {
            self.entry_meant_by(sample)
        };
        let entries = [own, meant.filter(fits)];
        let entries = || entries.into_iter().flatten();
        let retryable = sample.retryable == Some(true);
        let (message, kinds) = by_category(sample.category(), retryable);

        if sample.title.is_empty() {
            let title = listed
                .map(|entry| entry.title.clone())
                .filter(|title| !title.is_empty());
            sample.title = title.unwrap_or_else(|| title_of(&sample.code));
        }
        if sample.user_message.is_empty() {
            let written = entries()
                .map(|entry| entry.user_message.as_str())
                .find(|text| !text.is_empty());
            sample.user_message = written.unwrap_or(message).into();
        }
        if sample.actions.is_empty()
            && let Some(entry) = entries().find(|entry| !entry.actions.is_empty())
        {
            let overruled = entry.retryable == Some(true) && sample.retryable == Some(false);
            let offered = entry
                .actions
                .iter()
                .filter(|action| !overruled || action.kind() != ActionKind::Retry);
            sample.actions = offered.cloned().collect();
        }
        if sample.actions.is_empty() {
            sample.actions = kinds
                .iter()
                .map(|&kind| Action {
                    kind: kind.into(),
                    ..Action::default()
                })
                .collect();
        }
        for action in &mut sample.actions {
            if action.label.is_empty() {
                action.label = label(action.kind()).into();
            }
            if action.url.is_empty()
                && let Some(link) = self.catalog.link(&sample.service, &sample.code, action.kind())
            {
                action.url.clone_from(link);
            }
        }
    }

    /// The entry for what a code outside the catalog turns out to mean.
    fn entry_meant_by(&self, sample: &Failure) -> Option<&Entry> {
        let evidence = Evidence::of(sample);
        let basis = self.recognise(&sample.service, &sample.code, &mut Reading::new(self, &evidence, None));
        self.catalog
            .get(&sample.service, basis.code()?)
            .filter(|entry| entry.retryable == sample.retryable)
    }
}

/// `Card declined` for `CARD_DECLINED`.
fn title_of(code: &str) -> String {
    let words = code.replace('_', " ").to_lowercase();
    let mut letters = words.trim().chars();
    letters.next().map_or_else(
        || "Failure".into(),
        |first| first.to_uppercase().chain(letters).collect(),
    )
}

fn by_category(category: Category, retryable: bool) -> (&'static str, &'static [ActionKind]) {
    use ActionKind::*;
    match (category, retryable) {
        (Category::Network, true) => (
            "A service could not be reached. Try again shortly.",
            &[Retry, ViewDetails],
        ),
        (Category::Network, false) => ("A service could not be reached.", &[ViewDetails, ContactSupport]),
        (Category::Usage, true) => ("A usage limit was reached for now.", &[WaitForReset, UpgradePlan]),
        (Category::Usage, false) => ("A usage limit was reached.", &[UpgradePlan, ContactSupport]),
        (Category::Generation, _) => ("The answer could not be completed.", &[Regenerate, Edit]),
        (Category::Auth, _) => ("Access could not be confirmed.", &[Reauth, ContactSupport]),
        (Category::Model, _) => ("The chosen model cannot be used.", &[PickModel, ViewDetails]),
        (Category::Context, _) => ("The request could not be handled as it is.", &[Edit, ViewDetails]),
        (_, true) => (
            "Something went wrong on our side. Try again shortly.",
            &[Retry, ViewDetails],
        ),
        (_, false) => ("Something went wrong on our side.", &[ViewDetails, ContactSupport]),
    }
}
