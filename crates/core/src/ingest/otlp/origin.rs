//! What a failure takes from the resource and the span around it.

use opentelemetry_proto::tonic::{
    common::v1::{KeyValue, any_value::Value},
    resource::v1::Resource,
    trace::v1::{Span, span::SpanKind},
};

use super::values::{find, text_of};
use crate::{
    ingest::{attributes::Attributes, conventions},
    model::text,
};

/// The resource's attributes that are kept, besides `faultgate.*`. The others would crowd out a record's own.
const CONTEXT: [&str; 7] = [
    "service.namespace",
    "service.version",
    "service.instance.id",
    "deployment.environment",
    "deployment.environment.name",
    "host.name",
    "k8s.pod.name",
];

/// What a resource or a span gives to the failures within it.
#[derive(Clone)]
pub(super) struct Origin {
    pub(super) service: String,
    attributes: Attributes,
    is_server_span: bool,
    /// The resource is a user's phone or browser.
    pub(super) is_device: bool,
}

impl Origin {
    pub(super) fn of_resource(resource: Option<&Resource>) -> Self {
        let all = resource.map_or(&[][..], |resource| &resource.attributes);
        let mut attributes = Attributes::default();
        for pair in all {
            if pair.key.starts_with("faultgate.") || CONTEXT.contains(&pair.key.as_str()) {
                add_pair(&mut attributes, pair);
            }
        }
        // An SDK's placeholder gives way to the service of the token.
        let service = match find(all, &["service.name"]) {
            name if name.is_empty() || name.starts_with("unknown_service") => String::new(),
            name => text::service(&name).into(),
        };
        Self {
            service,
            attributes,
            is_server_span: false,
            is_device: is_device(all),
        }
    }

    /// The origin of the events of a span within this resource.
    pub(super) fn with_span(&self, span: &Span) -> Self {
        let mut attributes = Attributes::default();
        attributes.add("span.name", &span.name);
        add_pairs(&mut attributes, &span.attributes);
        attributes.inherit(&self.attributes);
        Self {
            service: self.service.clone(),
            is_server_span: span.kind() == SpanKind::Server,
            is_device: self.is_device,
            attributes,
        }
    }

    /// The origin of a log record about a request that this resource answered.
    pub(super) fn as_server(&self) -> Self {
        Self {
            is_server_span: true,
            ..self.clone()
        }
    }

    /// The same origin in `scope`, unless that is empty.
    pub(super) fn within(&self, scope: &str) -> Self {
        let mut attributes = Attributes::default();
        if !scope.is_empty() {
            attributes.add("faultgate.scope", scope);
        }
        attributes.inherit(&self.attributes);
        Self {
            attributes,
            ..self.clone()
        }
    }

    /// The attributes of a log record or an event, and those that it inherits.
    pub(super) fn attributes_with(&self, own: &[KeyValue]) -> Attributes {
        let mut attributes = Attributes::default();
        // The lane's owner reads the attributes again, and must know this too. It comes first, so that it has room.
        if self.is_server_span {
            attributes.add(conventions::SPAN_KIND, conventions::SERVER);
        }
        add_pairs(&mut attributes, own);
        attributes.inherit(&self.attributes);
        attributes
    }
}

fn is_device(resource: &[KeyValue]) -> bool {
    let system = find(resource, &["os.name"]);
    let is_about_device = |pair: &KeyValue| {
        ["browser.", "android.", "device.model."]
            .iter()
            .any(|start| pair.key.starts_with(start))
    };
    ["android", "ios", "ipados"]
        .iter()
        .any(|name| name.eq_ignore_ascii_case(&system))
        || find(resource, &["telemetry.sdk.language"]) == "webjs"
        || resource.iter().any(is_about_device)
}

/// Leaves out those that describe the exception, which become the failure's own fields.
fn add_pairs(attributes: &mut Attributes, pairs: &[KeyValue]) {
    for pair in pairs.iter().filter(|pair| !pair.key.starts_with("exception.")) {
        add_pair(attributes, pair);
    }
}

fn add_pair(attributes: &mut Attributes, pair: &KeyValue) {
    let text = text_of(pair.value.as_ref());
    match pair.value.as_ref().and_then(|value| value.value.as_ref()) {
        Some(Value::ArrayValue(_) | Value::KvlistValue(_) | Value::BytesValue(_)) => {
            attributes.add_structure(&pair.key, &text)
        }
        _ => attributes.add(&pair.key, &text),
    }
}
