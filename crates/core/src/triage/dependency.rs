//! Names what a service was calling when it failed.
//!
//! A producer that states the code, category, severity and `retryable` has grouped its failures itself. An IP address
//! is then taken only if the text speaks of a connection, a host or a URL. One that is mentioned in passing is mostly
//! a pod's, and would split one condition into many.

use std::{borrow::Cow, sync::LazyLock};

use faultgate_proto::v1::Category;
use regex::Regex;

use super::{compiled::Triage, evidence::Evidence, hosts, plain, verdict::Verdict};
use crate::model::{controls, text};

/// How much is read at each end of a long text.
const END_BYTES_MAX: usize = 2048;
const ESCAPE: u8 = 0x1b;
const HOST_LABEL_BYTES_MAX: usize = 63;

/// Words by which a client library says that it was reaching for a host.
static SPEAKS_OF_A_CONNECTION: LazyLock<Regex> = LazyLock::new(|| {
    let words = "://|onnect|CONN|dial |tcp |[Hh]ost|HOST|lookup|resolv|ENOTFOUND|EAI_|ETIMEDOUT|addrinfo|server at";
    Regex::new(words).expect("the pattern is valid")
});

impl Triage {
    /// A producer's name for a dependency, tidied, or the name that `[[dependencies]]` gives it.
    /// Doing it twice changes nothing, and only a blank name gives an empty one.
    pub fn dependency_name<'a>(&'a self, name: &'a str) -> Cow<'a, str> {
        if name.is_empty() {
            return name.into();
        }
        self.aliased(hosts::tidy(&self.redactor, name))
    }

    /// What a failure was calling, or an empty name if that is not known.
    pub fn dependency_of<'a>(&'a self, evidence: &Evidence<'a>, verdict: &Verdict<'_>) -> Cow<'a, str> {
        let given = self.dependency_name(evidence.dependency);
        let may_be_a_call = matches!(
            verdict.category,
            Category::Network | Category::System | Category::Auth | Category::Usage
        );
        if !given.is_empty() || !may_be_a_call {
            return given;
        }
        let is_fully_typed = !evidence.code.is_empty() && evidence.kind().is_whole();
        let host_in = |text| {
            if is_fully_typed {
                self.host_in_typed(text)
            } else {
                self.host_in(text)
            }
        };
        match host_in(evidence.message).or_else(|| host_in(evidence.detail)) {
            Some(host) => self.aliased(host),
            None => given,
        }
    }

    fn aliased<'a>(&'a self, name: Cow<'a, str>) -> Cow<'a, str> {
        match self.aliases.of(&name) {
            Some(alias) if !name.is_empty() => alias.into(),
            _ => name,
        }
    }

    /// The same as `host_in`, for a producer that has grouped its failures itself. An address that it
    /// mentions in passing is mostly a pod's, and would split one condition into many.
    fn host_in_typed<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        if text.is_empty() {
            return None;
        }
        if SPEAKS_OF_A_CONNECTION.is_match(text) {
            return self.host_in(text);
        }
        let is_a_name = |host: &Cow<'_, str>| !host.starts_with('[') && host.contains(char::is_alphabetic);
        may_have_a_host_name(text)
            .then(|| self.host_in(text))
            .flatten()
            .filter(is_a_name)
    }

    /// The name of the host that `text` says was being called.
    fn host_in<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        if text.is_empty() {
            return None;
        }
        let is_plain = text.len() <= 2 * END_BYTES_MAX
            && memchr::memchr2(ESCAPE, b'\\', text.as_bytes()).is_none()
            && !self.redactor.has_custom_match(text);
        if is_plain {
            return self.host_in_plain(text);
        }
        let ends = whole_words_at_ends(text);
        let stripped = controls::strip(&ends);
        let mut readable = plain::unescape(&stripped);
        // The user's own rules may hide a host, or anything else that is spelled like one.
        if self.redactor.has_custom_match(&readable) {
            readable = self.redactor.clean(&readable).into_owned().into();
        }
        self.host_in_plain(&readable).map(|name| name.into_owned().into())
    }

    fn host_in_plain<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        let endpoint = hosts::called(text)?;
        let Some(host) = endpoint.host_name() else {
            // An address is short, and no built-in rule takes it for a secret.
            return Some(endpoint.name());
        };
        if self.redactor.first(host).is_some() {
            return None;
        }
        Some(match endpoint.name() {
            Cow::Borrowed(name) if name.len() <= hosts::NAME_BYTES_MAX => name.into(),
            name => hosts::tidy(&self.redactor, &name).into_owned().into(),
        })
    }
}

/// A quick look for a letter beside a dot or before a port, as in `api.stripe.com` and `db:5432`.
fn may_have_a_host_name(text: &str) -> bool {
    let bytes = text.as_bytes();
    memchr::memchr2_iter(b'.', b':', bytes).any(|mark| {
        let word = bytes[..mark]
            .iter()
            .rev()
            .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'-');
        let goes_on = bytes.get(mark + 1).is_some_and(u8::is_ascii_alphanumeric);
        goes_on && word.take(HOST_LABEL_BYTES_MAX).any(u8::is_ascii_alphabetic)
    })
}

/// Both ends of a long text. A word that the cut would split is left out, since half a host is another host.
fn whole_words_at_ends(text: &str) -> Cow<'_, str> {
    if text.len() <= 2 * END_BYTES_MAX {
        return text.into();
    }
    let head = text::prefix(text, END_BYTES_MAX).trim_end_matches(|c: char| !c.is_whitespace());
    let tail = plain::suffix(text, END_BYTES_MAX).trim_start_matches(|c: char| !c.is_whitespace());
    format!("{head}\n…\n{tail}").into()
}
