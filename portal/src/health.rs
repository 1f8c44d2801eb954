//! How a webhook is doing, in one word and in a sentence.

use maud::Markup;
use redial_engine::api::{CircuitView, WebhookView};
use redial_engine::handover::Status;
use redial_engine::profile::Counted;
use redial_engine::webhook::Stats;

use crate::Frame;
use crate::parts::{Tone, badge};
use crate::words::{counted, length, relative};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    TurnedOff,
    Down,
    Failing,
    Paused,
    Healthy,
    Idle,
}

impl Condition {
    pub fn of(webhook: &WebhookView, stats: &Stats) -> Self {
        match webhook.status {
            Status::Disabled => Self::TurnedOff,
            Status::Paused => Self::Paused,
            _ if webhook.circuit == CircuitView::Open => Self::Down,
            _ if webhook.consecutive_failures > 0 => Self::Failing,
            // A breaker that counts only exhausted deliveries shows nothing during the retries.
            _ if stats.hours.first().is_some_and(|it| it.succeeded == 0)
                && stats.counts.failed > 0 =>
            {
                Self::Failing
            }
            _ if stats.hours.is_empty() => Self::Idle,
            _ => Self::Healthy,
        }
    }

    pub fn tone(self) -> Tone {
        match self {
            Self::TurnedOff | Self::Down => Tone::Bad,
            Self::Failing => Tone::Warning,
            Self::Paused => Tone::Info,
            Self::Healthy => Tone::Good,
            Self::Idle => Tone::Neutral,
        }
    }

    pub fn badge(self) -> Markup {
        let label = match self {
            Self::TurnedOff => "Turned off",
            Self::Down => "Down",
            Self::Failing => "Failing",
            Self::Paused => "Paused",
            Self::Healthy => "Healthy",
            Self::Idle => "No traffic",
        };
        badge(self.tone(), label)
    }

    /// A headline and what follows from it, unless all is well.
    pub fn story(self, frame: &Frame, webhook: &WebhookView) -> Option<(String, String)> {
        let (profile, policy) = (frame.profile(), &frame.workspace.policy);
        let failures = |count: u32| match profile.breaker_counts {
            Counted::FailedAttempts => counted(count.into(), "failed attempt", "failed attempts"),
            Counted::ExhaustedDeliveries => {
                counted(count.into(), "exhausted delivery", "exhausted deliveries")
            }
        };
        Some(match self {
            Self::Healthy | Self::Idle => return None,
            Self::TurnedOff => {
                let when = webhook.disabled_at.map(|at| relative(at.0, frame.now));
                let text = if profile.records_while_disabled {
                    "Nothing is sent, but events are still recorded. Once your endpoint works, \
                     turn the webhook back on and recover what it missed."
                } else {
                    "Nothing is sent, and events that happen meanwhile are not kept. Turn the \
                     webhook back on as soon as your endpoint works."
                };
                let title = format!("This webhook was turned off {}", when.unwrap_or_default());
                (title, text.into())
            }
            Self::Paused => {
                let limit = policy.held_seconds.map(|it| length(it.millis()));
                let limit = limit.map(|it| format!(", for up to {it}"));
                let limit = limit.unwrap_or_default();
                let text = format!("Deliveries are held{limit}, and go out when it is resumed.");
                ("This webhook is paused".into(), text)
            }
            Self::Down => (
                "Your endpoint seems to be down".into(),
                format!(
                    "After {} in a row, deliveries are held and one is tried from time to time. \
                     When that succeeds, the rest follow by themselves.",
                    failures(webhook.consecutive_failures)
                ),
            ),
            Self::Failing => {
                let title = match webhook.consecutive_failures {
                    0 | 1 => "Deliveries are failing".into(),
                    count => format!("{} in a row", failures(count)),
                };
                let outcome = if profile.probes {
                    "deliveries are held until your endpoint answers again"
                } else {
                    "the webhook is turned off"
                };
                let limit = policy.breaker.threshold;
                let limit = limit.map(|it| format!(" After {} in a row, {outcome}.", failures(it)));
                let limit = limit.unwrap_or_default();
                (title, format!("Open a delivery below to see why.{limit}"))
            }
        })
    }
}
