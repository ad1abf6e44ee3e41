//! Python writes `NaN`, `Infinity` and `-Infinity` into JSON, and a JSON parser refuses the whole document for one.

use std::borrow::Cow;

/// Each word, and the string that stands in for it. The string says the same, and its escaped letter
/// tells it from one that a producer wrote.
const STAND_INS: [(&str, &str); 3] = [
    ("NaN", r#""\u004eaN""#),
    ("Infinity", r#""\u0049nfinity""#),
    ("-Infinity", r#""-\u0049nfinity""#),
];

/// `json` with a string in place of each such value in an array or an object.
pub(super) fn quote(json: &str) -> Cow<'_, str> {
    if !json.contains("NaN") && !json.contains("Infinity") {
        return json.into();
    }
    let mut quoted = String::new();
    let mut copied = 0;
    let mut in_string = false;
    let mut bytes = json.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            // No string spans lines, so a broken line does not mislead the reading of the next.
            b'\n' => in_string = false,
            b'\\' if in_string => _ = bytes.next(),
            b':' | b',' | b'[' if !in_string => {
                let value = json[at + 1..].trim_start();
                if let Some((word, stand_in)) = STAND_INS.iter().find(|(word, _)| value.starts_with(word)) {
                    let start = json.len() - value.len();
                    quoted.extend([&json[copied..start], stand_in]);
                    copied = start + word.len();
                }
            }
            _ => {}
        }
    }
    quoted.push_str(&json[copied..]);
    quoted.into()
}

/// Undoes [`quote`], for JSON that is shown to its author.
pub(super) fn restore(json: &str) -> Cow<'_, str> {
    let mut restored = Cow::Borrowed(json);
    for (word, stand_in) in STAND_INS {
        if restored.contains(stand_in) {
            restored = restored.replace(stand_in, word).into();
        }
    }
    restored
}

/// Whether the source of a value is one that [`quote`] wrote.
pub(super) fn is_stand_in(source: &str) -> bool {
    STAND_INS.iter().any(|(_, stand_in)| source == *stand_in)
}
