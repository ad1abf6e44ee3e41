//! Puts serde's complaints about a setting into an operator's words.

/// How alike two words must be, from 0 to 1, for one to be offered in place of the other.
const LIKENESS_MIN: f64 = 0.75;

/// Turns serde's "unknown field `x`, expected one of …" into the nearest choice, if one is near.
pub(super) fn suggest(message: &str) -> String {
    let message = message
        .trim()
        .replace("unknown field", "unknown key")
        .replace("unknown variant", "unknown value");
    // Text in the wrong place may be a URL with a secret in it, which serde would quote.
    if let Some((_, expected)) = message
        .strip_prefix("invalid type: string ")
        .and_then(|rest| rest.rsplit_once("\", "))
    {
        return format!("invalid type: string, {expected}");
    }
    let mut quoted = message.split('`').skip(1).step_by(2);
    let Some(given) = quoted.next().filter(|_| message.starts_with("unknown ")) else {
        return message;
    };
    let likeness = |choice: &str| strsim::jaro_winkler(&given.to_lowercase(), choice);
    let nearest = quoted.max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
    match nearest {
        Some(choice) if likeness(choice) > LIKENESS_MIN => {
            let complaint = message.split(", expected").next().unwrap_or("");
            format!("{complaint}; did you mean `{choice}`?")
        }
        _ => message,
    }
}
