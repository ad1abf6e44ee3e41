//! Tells records that follow a banner, a comment or a Markdown fence from an error's text that quotes JSON.

use serde_json::value::RawValue;

use super::{json_shape, json_value::Json, non_finite};

const FENCES: [&str; 2] = ["```", "~~~"];
/// How comments start, and the lines in which npm and shells echo a command.
const REMARKS: [&str; 5] = ["#", "//", "/*", "> ", "$ "];

/// Splits `text` before the first line that opens JSON, and drops a closing fence. `None` if no line
/// does, or the very first.
pub(super) fn split(text: &str) -> Option<(&str, &str)> {
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let (banner, rest) = text.split_at(offset);
        let line_text = line.trim_start_matches('\u{feff}').trim();
        if line_text.starts_with(['{', '[']) && (line_text == "[" || opens_json(rest.trim_start())) {
            let unfenced = rest
                .rsplit_once('\n')
                .filter(|(_, last)| is_fence(last))
                .map(|(body, _)| body);
            return (offset > 0).then_some((banner.trim(), unfenced.unwrap_or(rest)));
        }
        offset += line.len();
    }
    None
}

/// Whether `text` starts as an object does, or as an array of objects or arrays.
pub(super) fn opens_json(text: &str) -> bool {
    let opens = |bracket, next: [char; 2]| {
        text.strip_prefix(bracket)
            .is_some_and(|r| r.trim_start().starts_with(next))
    };
    opens('{', ['"', '}']) || opens('[', ['{', '['])
}

pub(super) fn is_fence(line: &str) -> bool {
    FENCES.iter().any(|fence| line.trim_start().starts_with(fence))
}

/// Whether `text` is records with some other text before them.
pub(super) fn leads_records(text: &str) -> bool {
    let Some((banner, body)) = split(text) else {
        return false;
    };
    let body = non_finite::quote(body);
    is_json_lines(&body) || is_document(banner, &body)
}

/// Most lines are objects, and two of them stand together. An error that quotes a request and its
/// response has words between the two.
fn is_json_lines(body: &str) -> bool {
    let lines = body.lines().map(str::trim).filter(|line| !line.is_empty());
    let objects: Vec<bool> = lines
        .map(|line| line.starts_with('{') && Json::parse(line).is_some())
        .collect();
    let count = objects.iter().filter(|&&is_object| is_object).count();
    count * 2 > objects.len() && objects.windows(2).any(|pair| pair == [true, true])
}

/// The body is wholly JSON that holds records, and the banner is no error that quotes it: it is all
/// remarks, or there are several records and they say whom they concern.
fn is_document(banner: &str, body: &str) -> bool {
    let mut records = Vec::new();
    for value in serde_json::Deserializer::from_str(body).into_iter::<&RawValue>() {
        let Ok(value) = value.map(Json::from) else { return false };
        let batch = value.object().and_then(|object| object.get("records"));
        records.extend(batch.unwrap_or(value).elements());
    }
    let Some(first) = records
        .first()
        .and_then(|first| first.object())
        .filter(json_shape::is_record)
    else {
        return false;
    };
    let is_remark = |line: &str| line.is_empty() || is_fence(line) || REMARKS.iter().any(|mark| line.starts_with(mark));
    banner.lines().map(str::trim).all(is_remark) || (records.len() > 1 && json_shape::is_addressed(&first))
}
