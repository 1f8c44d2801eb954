//! Attempts over time, as stacked bars. The SVG stretches to its box, so its labels are HTML.

use maud::{Markup, html};
use redial_engine::Millis;
use redial_engine::time::HOUR;
use redial_engine::webhook::Stats;

use crate::parts::empty;
use crate::words::{clock, day, number, percent};

const HEIGHT: u64 = 100;
/// One failure among thousands must still be seen.
const LEAST_HEIGHT: u64 = 3;
const SLOT: usize = 10;
const LABELS: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Range {
    #[default]
    Day,
    Week,
}

impl Range {
    pub const ALL: [Self; 2] = [Self::Day, Self::Week];

    /// Its value in a query string.
    pub fn name(self) -> &'static str {
        match self {
            Self::Day => "",
            Self::Week => "week",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Day => "24 hours",
            Self::Week => "7 days",
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub succeeded: u64,
    pub failed: u64,
}

impl Tally {
    pub fn attempts(self) -> u64 {
        self.succeeded + self.failed
    }

    pub fn success_rate(self) -> String {
        percent(self.succeeded, self.attempts())
    }
}

pub struct Chart {
    range: Range,
    start: Millis,
    step: Millis,
    bars: Vec<Tally>,
    pub total: Tally,
    total_ms: f64,
}

impl Chart {
    pub fn new(stats: &Stats, range: Range, now: Millis) -> Self {
        let (count, step) = match range {
            Range::Day => (24, HOUR),
            Range::Week => (28, 6 * HOUR),
        };
        let start = (now / step + 1 - count) * step;
        let (mut bars, mut total) = (vec![Tally::default(); count as usize], Tally::default());
        let mut total_ms = 0.0;
        for hour in stats.hours.iter().filter(|it| it.hour.0 >= start) {
            // The hour may have turned since `now` was read.
            let index = ((hour.hour.0 - start) / step).min(count - 1);
            for tally in [&mut bars[index as usize], &mut total] {
                tally.succeeded += hour.succeeded;
                tally.failed += hour.failed;
            }
            total_ms += hour.average_ms * (hour.succeeded + hour.failed) as f64;
        }
        Self {
            range,
            start,
            step,
            bars,
            total,
            total_ms,
        }
    }

    pub fn average_ms(&self) -> Option<Millis> {
        let average = (self.total_ms as u64).checked_div(self.total.attempts());
        average.map(|it| it as Millis)
    }

    /// The bars alone, for a row of a list.
    pub fn sparkline(&self) -> Markup {
        self.plot(self.tallest().max(1), false)
    }

    pub fn figure(&self) -> Markup {
        if self.total.attempts() == 0 {
            let title = format!("No attempts in the last {}", self.range.label());
            return empty(
                &title,
                "Successes and failures will be charted here.",
                html! {},
            );
        }
        let top = round_up(self.tallest());
        html! {
            div.chart {
                div.scale aria-hidden="true" {
                    @for value in [top, top / 2, 0] { span { (number(value)) } }
                }
                (self.plot(top, true))
                div.axis aria-hidden="true" {
                    @for label in 0..LABELS {
                        @let at = self.start_of(label * self.bars.len() / LABELS);
                        span { @if self.range == Range::Day { (clock(at)) } @else { (day(at)) } }
                    }
                }
            }
            p.legend {
                span.ok { (number(self.total.succeeded)) " succeeded" }
                span.lost { (number(self.total.failed)) " failed" }
            }
        }
    }

    fn tallest(&self) -> u64 {
        self.bars.iter().map(|it| it.attempts()).max().unwrap_or(0)
    }

    fn start_of(&self, index: usize) -> Millis {
        self.start + index as Millis * self.step
    }

    fn plot(&self, top: u64, is_detailed: bool) -> Markup {
        let width = self.bars.len() * SLOT;
        let height = |count: u64| match count {
            0 => 0,
            _ => (count * HEIGHT / top).max(LEAST_HEIGHT),
        };
        let summary = format!(
            "Attempts in the last {}: {}",
            self.range.label(),
            tell(self.total)
        );
        html! {
            svg.plot viewBox={ "0 0 " (width) " " (HEIGHT) } preserveAspectRatio="none"
                role="img" aria-label=(summary) {
                @if is_detailed { path.grid d={ "M0 0H" (width) "M0 50H" (width) "M0 100H" (width) } {} }
                @for (index, tally) in self.bars.iter().enumerate() {
                    @let room = HEIGHT - height(tally.succeeded).min(LEAST_HEIGHT);
                    @let failed = height(tally.failed).min(room);
                    @let succeeded = height(tally.succeeded).min(HEIGHT - failed);
                    g {
                        @if is_detailed {
                            @let at = self.start_of(index);
                            title { (day(at)) ", " (clock(at)) " to " (clock(at + self.step)) ": " (tell(*tally)) }
                            (bar("slot", index, 0, HEIGHT))
                        } @else if tally.attempts() == 0 {
                            (bar("none", index, 0, 2 * LEAST_HEIGHT))
                        }
                        (bar("ok", index, 0, succeeded))
                        (bar("lost", index, succeeded, failed))
                    }
                }
            }
        }
    }
}

fn bar(class: &str, index: usize, base: u64, height: u64) -> Markup {
    html! {
        @if height > 0 {
            rect class=(class) x={ (index * SLOT + 1) ".5" } y=(HEIGHT - base - height)
                width=(SLOT - 3) height=(height) {}
        }
    }
}

fn tell(tally: Tally) -> String {
    format!(
        "{} succeeded, {} failed",
        number(tally.succeeded),
        number(tally.failed)
    )
}

/// The top of the scale: a round number whose half is whole.
fn round_up(tallest: u64) -> u64 {
    let unit = 10_u64.pow(tallest.max(1).ilog10());
    let step = if unit == 1 { 2 } else { unit };
    tallest.div_ceil(step).max(1) * step
}

#[cfg(test)]
mod tests {
    use redial_engine::time::{DAY, Timestamp};
    use redial_engine::webhook::HourView;

    use super::*;

    const NOW: Millis = 100 * DAY + 90_000;

    fn stats(hours: &[(i64, u64, u64)]) -> Stats {
        let view = |&(ago, succeeded, failed): &(i64, u64, u64)| HourView {
            hour: Timestamp((NOW / HOUR - ago) * HOUR),
            succeeded,
            failed,
            success_rate: 0.0,
            average_ms: 10.0,
            max_ms: 10,
        };
        Stats {
            counts: Default::default(),
            success_rate: None,
            oldest_waiting_seconds: None,
            hours: hours.iter().map(view).collect(),
        }
    }

    #[test]
    fn a_range_counts_only_its_own_hours() {
        let stats = stats(&[(0, 1, 0), (23, 2, 1), (24, 40, 4)]);
        let attempts = |range| Chart::new(&stats, range, NOW).total.attempts();
        assert_eq!(Range::ALL.map(attempts), [4, 48]);
    }

    #[test]
    fn one_outcome_among_thousands_is_drawn() {
        for (succeeded, failed) in [(9999, 1), (1, 9999)] {
            let chart = Chart::new(&stats(&[(0, succeeded, failed)]), Range::Day, NOW);
            let svg = chart.sparkline().0;
            assert!(
                svg.contains(r#"class="ok""#) && svg.contains(r#"class="lost""#),
                "{svg}"
            );
        }
    }

    #[test]
    fn the_scale_ends_on_a_round_even_number() {
        assert_eq!([0, 1, 7, 10, 11, 430].map(round_up), [2, 2, 8, 10, 20, 500]);
    }
}
