//! Reads the client spans of an export as calls.

use std::collections::HashMap;

use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::KeyValue,
    trace::v1::{ResourceSpans, Span, span::SpanKind, status::StatusCode},
};

use super::values::{find, text_of};
use crate::{
    ingest::calls::{self, Attribute, Call, CallResult},
    triage::{Evidence, Triage},
};

const SCOPE: &str = "faultgate.scope";
const SERVICE: &str = "faultgate.service";
/// How far up a trace a scope is looked for. It also ends a circle of parents.
const ANCESTORS_MAX: usize = 32;

/// The spans of an export, kept until it is known whose calls are of interest.
#[derive(Debug, Default)]
pub struct ClientSpans(pub(super) ExportTraceServiceRequest);

/// The spans of one resource, by the ids of trace and span.
pub(super) type Family<'a> = HashMap<(&'a [u8], &'a [u8]), &'a Span>;

impl ClientSpans {
    /// The calls of the services that are in trouble. The name of a service may be empty.
    pub fn calls(&self, triage: &Triage, mut is_in_trouble: impl FnMut(&str) -> bool) -> Vec<Call> {
        let mut calls = Vec::new();
        for group in &self.0.resource_spans {
            let resource = group.resource.as_ref().map_or(&[][..], |resource| &resource.attributes);
            let named = find(resource, &[SERVICE, "service.name"]);
            // An SDK's placeholder gives way to the service of the token.
            let service = if named.starts_with("unknown_service") {
                ""
            } else {
                &named
            };
            let mut resource_is_in_trouble = None;
            let mut family = None;
            for span in spans_of(group).filter(|span| matches!(span.kind(), SpanKind::Client | SpanKind::Producer)) {
                let own = find(&span.attributes, &[SERVICE]);
                let service = match &*own {
                    "" if *resource_is_in_trouble.get_or_insert_with(|| is_in_trouble(service)) => service,
                    own if !own.is_empty() && is_in_trouble(own) => own,
                    _ => continue,
                };
                let family = family.get_or_insert_with(|| family_of(group));
                let attributes = attributes_of(span, family, resource);
                let result = result_of(span, &attributes, service, triage);
                let ended = span.end_time_unix_nano / 1_000_000;
                calls.extend(Call::new(service, &attributes, ended, result));
            }
        }
        calls
    }
}

pub(super) fn spans_of(group: &ResourceSpans) -> impl Iterator<Item = &Span> {
    group.scope_spans.iter().flat_map(|scope| &scope.spans)
}

pub(super) fn family_of(group: &ResourceSpans) -> Family<'_> {
    let by_ids = spans_of(group).map(|span| ((&span.trace_id[..], &span.span_id[..]), span));
    by_ids.collect()
}

/// The attribute that names the scope of the request that a span is part of.
pub(super) fn scope_above<'a>(span: &'a Span, family: &Family<'a>) -> Option<&'a KeyValue> {
    let parent_of = |span: &&'a Span| family.get(&(&span.trace_id[..], &span.parent_span_id[..])).copied();
    let ancestors = std::iter::successors(parent_of(&span), parent_of).take(ANCESTORS_MAX);
    ancestors
        .flat_map(|span| &span.attributes)
        .find(|pair| pair.key == SCOPE)
}

/// A span's own, then the scope of the request that it is part of, and then what its resource says of the sender.
fn attributes_of<'a>(span: &'a Span, family: &Family<'a>, resource: &'a [KeyValue]) -> Vec<Attribute<'a>> {
    let scope = scope_above(span, family);
    let of_sender = resource.iter().filter(|pair| {
        ["faultgate.", "deployment.", "service.instance.", "k8s.pod.", "host."]
            .iter()
            .any(|start| pair.key.starts_with(start))
    });
    let all = span.attributes.iter().chain(scope).chain(of_sender);
    all.map(|pair| (&*pair.key, text_of(pair.value.as_ref()))).collect()
}

fn result_of(span: &Span, attributes: &[Attribute<'_>], service: &str, triage: &Triage) -> CallResult {
    if let Some(status @ 400..) = calls::http_status(attributes) {
        return CallResult::of_http_status(status);
    }
    let rpc_status = find(&span.attributes, &["rpc.response.status_code", "rpc.grpc.status_code"]);
    if let Some(result) = CallResult::of_rpc_status(&rpc_status) {
        return result;
    }
    let exception = span.events.iter().rfind(|event| event.name == "exception");
    let raised = exception.map_or(&[][..], |event| &event.attributes);
    let error_type = match find(raised, &["exception.type"]) {
        name if name.is_empty() => find(&span.attributes, &["error.type"]),
        name => name,
    };
    let described = match span.status.as_ref().map(|status| (status.code(), &*status.message)) {
        Some((StatusCode::Ok, _)) => return CallResult::Ok,
        Some((StatusCode::Error, described)) => described,
        _ if exception.is_none() && error_type.is_empty() => return CallResult::Ok,
        _ => "",
    };
    let message = find(raised, &["exception.message"]);
    let message = if message.is_empty() { described } else { &message };
    if message.is_empty() && error_type.is_empty() {
        // To leave out an error that gives no cause could make an outage look rare.
        return CallResult::Failed;
    }
    let evidence = Evidence {
        message,
        error_type: &error_type,
        detail: &find(raised, &["exception.stacktrace"]),
        ..Evidence::default()
    };
    CallResult::of_verdict(&triage.judge(service, &evidence))
}
