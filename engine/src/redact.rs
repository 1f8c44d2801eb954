//! The excerpt of a receiver's answer, with secrets and contact details taken out.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

const EXCERPT_CHARS: usize = 500;
/// Text past the cut that is searched too, so that a secret which straddles the cut is found.
const MARGIN_CHARS: usize = 300;
/// The search can take quadratic time, so a receiver must not be able to make it read on and on.
const WIDEST_WINDOW: usize = 6400;
const MASK: &str = "[redacted]";
/// A shorter header value, such as `1`, is no secret and would riddle the excerpt.
const SHORTEST_SECRET: usize = 4;

/// What follows `Bearer` or `Basic` in a sentence, as in "missing bearer token".
const PROSE: [&str; 6] = [
    "auth",
    "authentication",
    "authorization",
    "credentials",
    "token",
    "tokens",
];

/// In each alternative, what a group captures is kept and the rest is masked.
static SENSITIVE: LazyLock<Regex> = LazyLock::new(|| {
    let alternatives = [
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*-----|$)",
        r#"(?i:((?:secret|token|passw(?:or)?d|pwd|(?:\b|api|access|secret|private|_)key|authorization|cookie|credentials?)\\?["']?\s*[:=]\s*)(?:(\\?")(?:[^"\\]|\\[^"])+|(')[^']+|(?:(?:bearer|basic|token|digest)\s+)?[^\s"'&,;<>{}\[\]]+))"#,
        r"(?i:(\bbearer\s+)[\w.~+/=-]+)",
        r"(\b(?i:basic)\s+)[A-Za-z0-9+/]*[0-9+/=A-Z][A-Za-z0-9+/]{6,}=*",
        r"(://)[^\s/:@]+:[^\s/@]+@",
        r"\b(?:whsec|whsk|rdl|cxp|[spr]k|gh[pousr]|github_pat|glpat|xox[a-z])[_-][\w+/=-]{8,}",
        r"\b(?:AKIA|ASIA|AIza)[\w-]{12,}",
        r"\beyJ[\w-]{8,}(?:\.[\w-]*){0,2}",
        // The range is the letters of alphabets that put spaces between words.
        r"[\w\u00c0-\u052f.%+'-]+(?:@|%40|\\u0040)(?:[\w\u00c0-\u052f-]+\.)+[A-Za-z\u00c0-\u052f]{2,}",
        r"\+\d{1,3}(?:[ .-]?\(?\d\)?){7,12}\b",
        r"(?:\b1[ .-])?(?:\(\d{2,4}\) ?|\b\d{3}[ .-])\d{3,4}[ .-]\d{4}\b",
        r"\b0\d{1,4}(?: \d{2,6}){1,3} ?\d{3,4}\b|\b0\d(?:[ .]\d\d){4}\b",
        r"(^|[^\w.-])(?:[2-9]\d{9}|[01]\d{10})\b",
    ];
    Regex::new(&alternatives.join("|")).expect("a fixed pattern")
});

/// Long runs that may be keys with no label.
static OPAQUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b[A-Za-z0-9]{32,}\b").expect("a fixed pattern"));

/// The first 500 characters of `body` after redaction. `known` are secrets of the webhook itself.
pub fn excerpt(body: &[u8], known: &[String]) -> String {
    let mut text = String::from_utf8_lossy(body).into_owned();
    for secret in known.iter().filter(|it| it.len() >= SHORTEST_SECRET) {
        if text.contains(secret) {
            text = text.replace(secret, MASK);
        }
    }
    // Most answers are a word such as "ok", which no pattern can match.
    if text.len() < 16 && text.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return text;
    }
    // Masking shortens the text, so read on until enough is left.
    let mut window = EXCERPT_CHARS + MARGIN_CHARS;
    loop {
        let start = &text[..text.floor_char_boundary(window)];
        let mut masked = mask(start);
        let is_enough =
            start.len() == text.len() || masked.chars().count() >= EXCERPT_CHARS + MARGIN_CHARS;
        if !is_enough && window < WIDEST_WINDOW {
            window *= 2;
            continue;
        }
        if !is_enough {
            // What follows the last mask may be the first half of a secret.
            masked.truncate(masked.rfind(MASK).map_or(0, |at| at + MASK.len()));
        }
        return masked.chars().take(EXCERPT_CHARS).collect();
    }
}

fn mask(text: &str) -> String {
    let labelled = SENSITIVE.replace_all(text, |found: &Captures| {
        if is_prose(&found[0]) {
            return found[0].to_owned();
        }
        let kept = found.iter().skip(1).flatten().map(|it| it.as_str());
        kept.chain([MASK]).collect::<String>()
    });
    let masked = OPAQUE.replace_all(&labelled, |found: &Captures| {
        let run = &found[0];
        let has = |test: fn(&u8) -> bool| run.as_bytes().iter().any(test);
        let is_key = run.len() <= 256 && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
        if is_key { MASK } else { run }.to_owned()
    });
    masked.into_owned()
}

fn is_prose(found: &str) -> bool {
    let found = found.trim_end_matches('.').to_ascii_lowercase();
    matches!(found.split_once(' '), Some(("bearer" | "basic", word)) if PROSE.contains(&word))
}

/// The forms in which a receiver might repeat `secret`: whole, without its label, and escaped.
pub fn spellings(secret: &str) -> Vec<String> {
    let bare = secret.split_once([' ', '_']).map(|(_, bare)| bare);
    let forms = [Some(secret), bare.filter(|bare| bare.len() >= 8)];
    let mut spellings: Vec<String> = Vec::new();
    for form in forms.into_iter().flatten() {
        let in_json = serde_json::Value::from(form).to_string();
        let in_query = url::form_urlencoded::byte_serialize(form.as_bytes()).collect();
        let escaped = [
            in_json[1..in_json.len() - 1].into(),
            form.replace('/', "\\/"),
            in_query,
        ];
        for spelling in std::iter::once(form.to_owned()).chain(escaped) {
            if !spellings.contains(&spelling) {
                spellings.push(spelling);
            }
        }
    }
    spellings
}
