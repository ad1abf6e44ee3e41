//! Tidies a name that a producer gave, which may be anything from a word to a connection string.

use std::borrow::Cow;

use super::endpoint::{Endpoint, authority, is_host_byte, is_host_name};
use crate::{
    model::{controls, text},
    triage::{redact::Redactor, words::among},
};

pub(in crate::triage) const NAME_BYTES_MAX: usize = 128;
/// What a name that is too long keeps, before a hash of the whole.
const HEAD_BYTES: usize = NAME_BYTES_MAX - 17;
/// For text of which nothing is left. An empty name would widen an outcome to every dependency.
const UNNAMED: &str = "_";
/// A step can uncover more to do, as when lower case makes a secret recognisable.
const PASSES_MAX: usize = 6;

/// `given` as a dependency's name: lower case, short, and without credentials or secrets. Doing it twice changes nothing.
pub(in crate::triage) fn tidy<'a>(redactor: &Redactor, given: &'a str) -> Cow<'a, str> {
    if given.trim().is_empty() {
        return "".into();
    }
    let mut name = tidy_once(redactor, given);
    if name == given {
        return name;
    }
    for _ in 0..PASSES_MAX {
        let again = tidy_once(redactor, &name);
        if again == name {
            return name;
        }
        name = again.into_owned().into();
    }
    UNNAMED.into()
}

fn tidy_once<'a>(redactor: &Redactor, given: &'a str) -> Cow<'a, str> {
    if let Cow::Owned(stripped) = controls::strip(given) {
        return stripped.into();
    }
    let given = given.trim();
    let url = given.split_once("://");
    // In `host=db password=a/b`, the secret is only recognisable while the text is whole.
    if url.is_none()
        && given.contains(['=', ' '])
        && let Some(masked) = redactor.masked(given)
    {
        return masked.into();
    }
    let (place, endpoint) = match url {
        Some((scheme, rest)) => {
            let scheme = scheme.rsplit(':').next().unwrap_or_default();
            (place_of_url(scheme, rest), Endpoint::of_url(scheme, rest))
        }
        None if is_system_and_namespace(given) => (given, None),
        None => {
            let place = place_of_url("", given);
            (place, Endpoint::parse(place))
        }
    };
    // This comes before lower case, in which a key is no longer recognisable.
    if let Some(masked) = redactor.masked(place) {
        return masked.into();
    }
    let name = match endpoint {
        Some(endpoint) => endpoint.name(),
        None if place.is_empty() => UNNAMED.into(),
        None => text::composed(&controls::replace(place).to_lowercase())
            .into_owned()
            .into(),
    };
    if name.len() <= NAME_BYTES_MAX {
        return name;
    }
    let hash = xxhash_rust::xxh3::xxh3_64(name.as_bytes());
    format!("{}~{hash:016x}", text::prefix(&name, HEAD_BYTES)).into()
}

/// The host and port, or else the file's name, as for the socket in `unix:///run/docker.sock`.
fn place_of_url<'a>(scheme: &str, rest: &'a str) -> &'a str {
    match authority(scheme, rest) {
        "" => {
            let path = rest.rsplit('@').next().unwrap_or_default();
            let path = path.split(['?', '#', ';']).next().unwrap_or_default();
            path.rsplit('/').find(|part| !part.is_empty()).unwrap_or_default()
        }
        place => place,
    }
}

/// As in `postgresql/orders` or `redis/0`, where the second word tells one database from another.
fn is_system_and_namespace(given: &str) -> bool {
    let Some((system, namespace)) = given.split_once('/') else {
        return false;
    };
    // OpenTelemetry puts the vendor before some systems, as in `microsoft.sql_server`.
    let product = match system.split_once('.') {
        Some((vendor, product)) if among!(vendor, "aws azure gcp ibm microsoft oracle sap") => product,
        _ => system,
    };
    let is_system = is_host_name(product) && !product.contains('.') && !among!(product, "localhost com net");
    is_system && !namespace.is_empty() && namespace.bytes().all(|byte| is_host_byte(byte) || byte == b'|')
}
