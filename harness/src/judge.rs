//! Pure functions from what was recorded to a verdict.

use crate::record::{Arrival, Finding, Outcome};
use serde::{Deserialize, Serialize};
use std::fmt;

/// Covers timers that round to whole ticks.
const TIMER_ERROR: f64 = 0.05;

/// The span in which something is due, in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub earliest: f64,
    pub latest: f64,
}

impl Window {
    pub fn around(seconds: f64, jitter: f64) -> Self {
        Self {
            earliest: seconds * (1.0 - jitter),
            latest: seconds * (1.0 + jitter),
        }
    }

    /// A slow machine can make a sender late, but never early.
    pub fn judge(self, seconds: f64, slack: f64) -> Outcome {
        if seconds < self.earliest - TIMER_ERROR {
            Outcome::Broken
        } else if seconds > self.latest + slack {
            Outcome::Late
        } else {
            Outcome::Met
        }
    }
}

impl fmt::Display for Window {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.earliest < self.latest {
            write!(out, "{:.1} to ", self.earliest)?;
        }
        write!(out, "{:.1} s", self.latest)
    }
}

/// The time from the end of each request to the start of the next.
pub fn gaps(arrivals: &[Arrival]) -> Vec<f64> {
    arrivals
        .windows(2)
        .map(|pair| pair[1].at - pair[0].end())
        .collect()
}

/// The most requests that were open at one instant.
pub fn peak_in_flight(arrivals: &[Arrival]) -> usize {
    let open_at = |instant: f64| {
        let started = arrivals.iter().filter(|arrival| arrival.at <= instant);
        started
            .filter(|arrival| arrival.ended.is_none_or(|ended| ended > instant))
            .count()
    };
    arrivals
        .iter()
        .map(|arrival| open_at(arrival.at))
        .max()
        .unwrap_or(0)
}

/// The distance from the least to the greatest.
pub fn spread(numbers: &[f64]) -> f64 {
    let distances = numbers
        .iter()
        .flat_map(|a| numbers.iter().map(move |b| a - b));
    distances.fold(0.0, f64::max)
}

pub fn excerpt(text: &str) -> String {
    text.trim().chars().take(300).collect()
}

/// Whether a run says more about the machine than about the sender. `stall` is the longest that
/// the harness was kept waiting, by its own machine or by a call to the sender.
pub fn is_doubtful(finding: &Finding, stall: f64, slack: f64) -> bool {
    match finding.outcome {
        Outcome::Broken => stall > slack,
        Outcome::Late => stall > slack / 2.0,
        _ => false,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    Warn,
    KnownFailure,
    UnexpectedPass,
    Inconclusive,
    Skipped,
}

impl Verdict {
    /// Only what was observed can pass.
    pub fn of(findings: &[Finding], binding: bool, known_failing: bool) -> Self {
        let any = |outcome| findings.iter().any(|finding| finding.outcome == outcome);
        if any(Outcome::Broken) || any(Outcome::Late) {
            match (known_failing, binding) {
                (true, _) => Self::KnownFailure,
                (false, true) => Self::Fail,
                (false, false) => Self::Warn,
            }
        } else if any(Outcome::Inconclusive) {
            Self::Inconclusive
        } else if !any(Outcome::Met) {
            Self::Skipped
        } else if known_failing {
            Self::UnexpectedPass
        } else {
            Self::Pass
        }
    }

    pub fn fails_the_run(self) -> bool {
        matches!(self, Self::Fail | Self::UnexpectedPass)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&crate::document::word(self).replace('_', " "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Outcome::{Broken, Inconclusive, Late, Met, Skipped};

    fn finding(outcome: Outcome) -> Finding {
        Finding {
            check: String::new(),
            outcome,
            expected: String::new(),
            seen: String::new(),
        }
    }

    #[test]
    fn early_is_broken_and_late_is_only_suspect() {
        let judged =
            [8.9, 9.0, 13.0, 13.1].map(|seconds| Window::around(10.0, 0.1).judge(seconds, 2.0));
        assert_eq!(judged, [Broken, Met, Met, Late]);
    }

    #[test]
    fn requests_that_only_touch_do_not_overlap() {
        let arrivals = [
            (0.0, Some(1.0)),
            (1.0, None),
            (2.0, Some(3.0)),
            (4.0, Some(5.0)),
        ]
        .map(|(at, ended)| Arrival {
            at,
            ended,
            ..Arrival::default()
        });
        assert_eq!(peak_in_flight(&arrivals[..2]), 1);
        assert_eq!(peak_in_flight(&arrivals), 2);
        assert_eq!(gaps(&arrivals[2..]), [1.0]);
    }

    #[test]
    fn a_stalled_harness_doubts_lateness_first() {
        assert!(is_doubtful(&finding(Late), 2.0, 3.0));
        assert!(!is_doubtful(&finding(Broken), 2.0, 3.0));
        assert!(is_doubtful(&finding(Broken), 4.0, 3.0));
        assert!(!is_doubtful(&finding(Met), 4.0, 3.0));
    }

    #[test]
    fn the_worst_finding_decides() {
        let table: [(&[Outcome], bool, bool, Verdict); 8] = [
            (&[], true, false, Verdict::Skipped),
            (&[Skipped], true, true, Verdict::Skipped),
            (&[Met, Skipped], true, false, Verdict::Pass),
            (&[Met, Inconclusive], true, false, Verdict::Inconclusive),
            (&[Met, Inconclusive, Late], true, false, Verdict::Fail),
            (&[Broken], false, false, Verdict::Warn),
            (&[Broken], true, true, Verdict::KnownFailure),
            (&[Met], true, true, Verdict::UnexpectedPass),
        ];
        for (outcomes, binding, known_failing, verdict) in table {
            let findings: Vec<_> = outcomes.iter().copied().map(finding).collect();
            assert_eq!(
                Verdict::of(&findings, binding, known_failing),
                verdict,
                "{outcomes:?}"
            );
        }
    }
}
