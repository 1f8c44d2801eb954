//! Payloads, laid out for reading.

use redial_engine::api::PayloadView;

/// A page shows about this many bytes. The rest is in the download.
const MOST_SHOWN: usize = 64 * 1024;
const DEEPEST_INDENT: usize = 24;

/// The payload as it was published.
pub fn payload_text(payload: &PayloadView) -> &str {
    match payload {
        PayloadView::Data { data } => data.get(),
        PayloadView::Body { body, .. } => body,
        PayloadView::Record { record } => record,
    }
}

/// The start of the payload, and whether that is all of it.
pub fn preview(payload: &PayloadView) -> (String, bool) {
    let mut text = match payload {
        PayloadView::Data { data } => indent(data.get()),
        other => payload_text(other).into(),
    };
    let is_whole = text.len() <= MOST_SHOWN;
    text.truncate(text.floor_char_boundary(MOST_SHOWN));
    (text, is_whole)
}

/// Changes only the space between tokens. Parsing would round numbers and reorder keys.
fn indent(json: &str) -> String {
    let mut text = String::new();
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    let mut previous = ' ';
    for it in json.chars() {
        if text.len() > MOST_SHOWN {
            break;
        }
        if in_string {
            in_string = is_escaped || it != '"';
            is_escaped = !is_escaped && it == '\\';
        } else if it.is_ascii_whitespace() {
            continue;
        } else {
            let (opened, closes) = (matches!(previous, '{' | '['), matches!(it, '}' | ']'));
            depth = (depth + usize::from(opened)).saturating_sub(closes.into());
            if opened != closes || previous == ',' {
                text.push('\n');
                text.push_str(&"  ".repeat(depth.min(DEEPEST_INDENT)));
            } else if previous == ':' {
                text.push(' ');
            }
            (in_string, previous) = (it == '"', it);
        }
        text.push(it);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indenting_keeps_every_token() {
        let json = r#"{"z" : 9007199254740993,"s":"a,\"{ \\","e":[ ],"l":[1.10,{}]}"#;
        let expected = r#"{
  "z": 9007199254740993,
  "s": "a,\"{ \\",
  "e": [],
  "l": [
    1.10,
    {}
  ]
}"#;
        assert_eq!(indent(json), expected);
    }

    #[test]
    fn a_long_payload_is_cut_between_characters() {
        let (body, content_type) = ("€".repeat(MOST_SHOWN), "text/plain".into());
        let (text, is_whole) = preview(&PayloadView::Body { body, content_type });
        assert_eq!((text.len(), is_whole), (MOST_SHOWN - 1, false));
    }
}
