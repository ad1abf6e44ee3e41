//! One place in a trace where a failure shows, and the signs by which two places show the same failure.

use faultgate_proto::v1::{Failure, Record, record::Kind};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::{
    exception::{self, FETCH_FAILED, MESSAGE_BYTES_MAX},
    failed_call::GRPC_STATUS,
    values::find,
};
use crate::model::{names::Scope, text};

/// A shorter message, such as `failed`, turns up in other texts by chance.
const TELLING_BYTES_MIN: usize = 12;
const TEXT_BYTES_MAX: usize = 2048;
const HOST_BYTES_MAX: usize = 255;

/// A failure as one span, one event of a span or one log record tells of it.
#[derive(Debug)]
pub struct Sighting {
    /// The failure.
    pub record: Record,
    pub(super) trace_id: u128,
    pub(super) signs: Signs,
}

/// A call that worked, in a trace in which one has failed.
#[derive(Debug)]
pub struct Success {
    /// A failure without an error, which says whose call it was.
    pub record: Record,
    pub(super) trace_id: u128,
    pub(super) place: Place,
}

/// The later of two knows more about what was called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    #[default]
    Log,
    /// A server's, a consumer's or an internal span.
    Span,
    /// A client's or a producer's span.
    Call,
}

/// Where in its trace a sighting is. What is not known is zero or empty.
#[derive(Clone, Debug, Default)]
pub(super) struct Place {
    pub source: Source,
    pub span_id: u64,
    pub parent_id: u64,
    pub started: u64,
    pub ended: u64,
    /// A hash of what a call asked for, which its retries share.
    pub request: u64,
    pub host: String,
}

/// What is remembered of a sighting.
#[derive(Debug)]
pub(super) struct Signs {
    /// The same when its export is sent again.
    pub identity: u128,
    /// A hash of the root cause, which most sightings of one failure share.
    pub cause: u64,
    pub place: Place,
    /// A call of which only a status is known.
    pub is_bare: bool,
    pub is_a_bug: bool,
    pub http_status: u32,
    kind: String,
    message: String,
    /// Its messages and those of its causes.
    text: String,
    stack: u64,
    log_line: u64,
    scope: String,
    dependency: u64,
}

impl Place {
    pub(super) fn of_span(span: &Span, source: Source) -> Self {
        let url = find(&span.attributes, &["url.full", "http.url"]);
        let without_query = url.split('?').next().unwrap_or_default();
        let query = find(&span.attributes, &["db.query.text", "db.statement"]);
        let address = find(&span.attributes, &["server.address", "net.peer.name"]);
        let in_url = url.split('/').nth(2).and_then(|host| host.rsplit('@').next());
        let host = in_url.unwrap_or(&address);
        let host = host.strip_suffix(":443").or(host.strip_suffix(":80")).unwrap_or(host);
        Self {
            source,
            span_id: span_number(&span.span_id).unwrap_or(0),
            parent_id: span_number(&span.parent_span_id).unwrap_or(0),
            started: span.start_time_unix_nano,
            ended: span.end_time_unix_nano,
            request: hash(&[&span.name, without_query, &query]),
            host: text::prefix(host, HOST_BYTES_MAX).into(),
        }
    }

    fn is_parent_or_child_of(&self, other: &Self) -> bool {
        self.span_id == other.parent_id || self.parent_id == other.span_id
    }

    /// Neither span can lie within the other.
    fn is_beside(&self, other: &Self) -> bool {
        let are_siblings = self.parent_id != 0 && self.parent_id == other.parent_id;
        let ended_before = |one: &Self, next: &Self| one.ended != 0 && one.ended < next.started;
        are_siblings || ((ended_before(self, other) || ended_before(other, self)) && !self.is_parent_or_child_of(other))
    }
}

impl Success {
    /// Keeps only what says whose call it was, since an export can have thousands.
    pub(super) fn new(mut record: Record, trace_id: u128, place: Place) -> Self {
        if let Some(Kind::Failure(caller)) = &mut record.kind {
            caller.attributes.clear();
        }
        Self {
            record,
            trace_id,
            place,
        }
    }
}

impl Sighting {
    /// `said` is the message of the exception or the status, as the SDK gave it.
    pub(super) fn new(record: Record, trace_id: u128, place: Place, said: &str, nanos: u64) -> Self {
        let nothing = Failure::default();
        let failure = failure_of(&record).unwrap_or(&nothing);
        let kind = text::prefix(exception::short_type(&failure.error_type), MESSAGE_BYTES_MAX);
        let message = exception::short_message(said);
        let is_call = place.source == Source::Call;
        let is_a_bug = !is_call && exception::is_a_bug(kind, said);
        // Python chains a bug in a handler to the exception that was being handled, which is not its cause.
        let chain = exception::chain(if is_a_bug { "" } else { &failure.detail });
        let own = [&*failure.message, &failure.log].map(|words| text::prefix(words, TEXT_BYTES_MAX / 4));
        let whole_text = [&own[..], &chain].concat().join("\n");

        let named_status = exception::statuses_in(message).next();
        let named_status = named_status.filter(|_| exception::is_about_a_response(kind, message));
        let root_message = chain.first().and_then(|line| line.split_once(": "));
        let root_message = root_message.map_or(message, |(_, said)| exception::short_message(said));
        let cause = match (failure.http_status, named_status) {
            (0, None) if root_message.len() < TELLING_BYTES_MIN => hash(&[kind, root_message]),
            (0, None) => hash(&[root_message]),
            (0, Some(status)) | (status, _) => status.into(),
        };
        let position = [place.span_id, place.source as u64, nanos].map(u64::to_le_bytes);
        let signs = Signs {
            identity: xxh3_128(&[&trace_id.to_le_bytes(), position.as_flattened(), whole_text.as_bytes()].concat()),
            cause,
            is_bare: is_call && kind.is_empty() && message.is_empty(),
            is_a_bug,
            place,
            http_status: failure.http_status,
            kind: kind.into(),
            message: message.into(),
            text: text::prefix(&whole_text, TEXT_BYTES_MAX).into(),
            stack: hash(&[&failure.detail]),
            log_line: hash(&[&failure.log]),
            scope: Scope::new(&failure.scope).borrowed().as_str().into(),
            dependency: if failure.dependency.is_empty() {
                0
            } else {
                hash(&[&failure.dependency])
            },
        };
        Self {
            record,
            trace_id,
            signs,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.record.encoded_len() + self.signs.bytes()
    }
}

impl Signs {
    pub(super) fn is_call(&self) -> bool {
        self.place.source == Source::Call
    }

    pub(super) fn has_type(&self) -> bool {
        !self.kind.is_empty()
    }

    pub(super) fn knows_dependency(&self) -> bool {
        self.dependency != 0
    }

    pub(super) fn bytes(&self) -> usize {
        let texts = [&self.kind, &self.message, &self.text, &self.scope, &self.place.host];
        size_of::<Self>() + texts.iter().map(|text| text.len()).sum::<usize>()
    }

    /// Whether one of the two repeats the other, or was raised from it.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        if self.is_call() && other.is_call() {
            // One client is built on another, as an LLM's is on HTTP.
            return self.place.is_parent_or_child_of(&other.place);
        }
        let messages_agree = self.message == other.message || self.message.is_empty() || other.message.is_empty();
        let is_equal = self.has_type() && self.kind == other.kind && messages_agree;
        is_equal || self.tells_of(other) || other.tells_of(self)
    }

    /// Whether they are two failures, however like they are.
    pub(super) fn is_apart_from(&self, other: &Self) -> bool {
        let (scope, other_scope) = (Scope::stored(&self.scope), Scope::stored(&other.scope));
        if !scope.contains(other_scope) && !other_scope.contains(scope) {
            return true;
        }
        let is_same_span = self.place.span_id == other.place.span_id;
        match (self.place.source, other.place.source) {
            (Source::Call, Source::Call) => is_same_span || self.place.is_beside(&other.place),
            (Source::Call, _) | (_, Source::Call) => false,
            _ if self.knows_dependency() && other.knows_dependency() && self.dependency != other.dependency => true,
            (Source::Span, Source::Span) => is_same_span || self.place.is_beside(&other.place),
            // An exception that is logged again on its way up has gained frames, and comes with another line.
            (Source::Log, Source::Log) if self.kind == other.kind => {
                self.log_line == other.log_line || (is_same_span && self.stack == other.stack)
            }
            _ => false,
        }
    }

    fn tells_of(&self, inner: &Self) -> bool {
        if self.is_a_bug {
            return false;
        }
        let is_named = inner.has_type() && self.quotes(&format!("{}: {}", inner.kind, inner.message));
        let is_quoted = inner.message.len() >= TELLING_BYTES_MIN && self.quotes(&inner.message);
        is_named || is_quoted || (inner.is_call() && self.tells_of_call(inner))
    }

    fn tells_of_call(&self, call: &Self) -> bool {
        if self.place.span_id == call.place.span_id {
            return true;
        }
        if let Some(rest) = call.text.strip_prefix(GRPC_STATUS) {
            let code = rest.split([':', '\n']).next().unwrap_or_default();
            let plain = |text: &str| text.replace('_', "").to_ascii_uppercase();
            return plain(&self.text).contains(&plain(code));
        }
        if call.http_status == 0 {
            return self.message == FETCH_FAILED;
        }
        let names_another_host = self.text.contains("://") && !self.text.contains(&call.place.host);
        let names_status = self.http_status == call.http_status
            || exception::statuses_in(&self.text).any(|status| status == call.http_status);
        names_status && !names_another_host
    }

    /// `item 1` is not quoted in `item 12`.
    fn quotes(&self, words: &str) -> bool {
        let is_cut = words.len() >= MESSAGE_BYTES_MAX - char::MAX.len_utf8();
        let mut found = self.text.match_indices(words);
        found.any(|(start, _)| is_cut || !self.text[start + words.len()..].starts_with(char::is_alphanumeric))
    }
}

pub(super) fn failure_of(record: &Record) -> Option<&Failure> {
    match &record.kind {
        Some(Kind::Failure(failure)) => Some(failure),
        _ => None,
    }
}

/// `None` if it is no valid id.
pub(super) fn trace_number(id: &[u8]) -> Option<u128> {
    Some(u128::from_be_bytes(id.try_into().ok()?)).filter(|&number| number != 0)
}

/// `None` if it is no valid id.
pub(super) fn span_number(id: &[u8]) -> Option<u64> {
    Some(u64::from_be_bytes(id.try_into().ok()?)).filter(|&number| number != 0)
}

pub(super) fn hash(texts: &[&str]) -> u64 {
    xxh3_64(texts.join("\n").as_bytes())
}
