//! Numbers and times, as people say them. A server cannot know the reader's zone, so times are UTC.

use maud::{Markup, html};
use redial_engine::Millis;
use redial_engine::time::{DAY, HOUR, MINUTE, SECOND, Timestamp};

const MONTHS: [&str; 12] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
];

pub fn number(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

/// "1 delivery", "1,200 deliveries".
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", number(count), if count == 1 { one } else { many })
}

/// Rounded down, so that 100% means no failure at all.
pub fn percent(part: u64, whole: u64) -> String {
    match (part * 1000).checked_div(whole) {
        None => "–".into(),
        Some(tenths) if tenths % 10 == 0 => format!("{}%", tenths / 10),
        Some(tenths) => format!("{}.{}%", tenths / 10, tenths % 10),
    }
}

/// A length of time, to the nearest of its largest fitting unit.
pub fn length(span: Millis) -> String {
    let (unit, one, many) = match span {
        ..MINUTE => (SECOND, "second", "seconds"),
        MINUTE..HOUR => (MINUTE, "minute", "minutes"),
        _ if span < 2 * DAY => (HOUR, "hour", "hours"),
        _ => (DAY, "day", "days"),
    };
    counted(((span.max(0) + unit / 2) / unit) as u64, one, many)
}

pub fn response_time(span: Millis) -> String {
    match span {
        ..SECOND => format!("{span} ms"),
        _ => format!("{}.{} s", span / SECOND, span % SECOND / 100),
    }
}

pub fn relative(at: Millis, now: Millis) -> String {
    match at - now {
        ahead @ SECOND.. => format!("in {}", length(ahead)),
        behind if behind > -5 * SECOND => "just now".into(),
        behind => format!("{} ago", length(-behind)),
    }
}

/// `2027-01-04T09:30`, the value of a `datetime-local` field.
pub fn field_value(at: Millis) -> String {
    Timestamp(at).to_string()[..16].into()
}

/// "4 Jan".
pub fn day(at: Millis) -> String {
    let text = field_value(at);
    let month = MONTHS[text[5..7].parse::<usize>().unwrap_or(1) - 1];
    format!("{} {month}", text[8..10].trim_start_matches('0'))
}

/// "09:30".
pub fn clock(at: Millis) -> String {
    field_value(at)[11..].into()
}

/// "4 Jan 2027, 09:30:05 UTC".
pub fn exact(at: Millis) -> String {
    let text = Timestamp(at).to_string();
    format!("{} {}, {} UTC", day(at), &text[..4], &text[11..19])
}

/// A relative time that shows the exact one when pointed at.
pub fn when(at: Timestamp, now: Millis) -> Markup {
    html! { time datetime=(at.to_string()) title=(exact(at.0)) { (relative(at.0, now)) } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_never_rounds_up_to_perfect() {
        assert_eq!(percent(99_999, 100_000), "99.9%");
        assert_eq!(percent(7, 7), "100%");
        assert_eq!(percent(0, 0), "–");
    }

    #[test]
    fn times_and_counts_read_naturally() {
        let now = Timestamp::parse("2027-01-04T09:30:05Z").unwrap().0;
        assert_eq!(exact(now), "4 Jan 2027, 09:30:05 UTC");
        assert_eq!(relative(now + 5 * MINUTE - SECOND, now), "in 5 minutes");
        assert_eq!(relative(now - HOUR, now), "1 hour ago");
        assert_eq!(relative(now - SECOND, now), "just now");
        assert_eq!(counted(1_002_030, "try", "tries"), "1,002,030 tries");
    }
}
