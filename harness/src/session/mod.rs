//! What a case works with: the timings in force, the sender, its receivers and its findings.

mod log;
mod time;
mod webhook;
mod workspace;

pub use log::{Entry, Want};
pub use webhook::{Health, Webhook};
pub use workspace::{EVENT_TYPE, Event, Workspace};

use crate::clock::{StallMeter, now};
use crate::contract::{Contract, Refusal};
use crate::document::word;
use crate::judge::Window;
use crate::receiver::Receivers;
use crate::record::{self, Finding, Outcome, Timeline};
use crate::run::Options;
use crate::target::{Driver, Operation, Reply, Target, plain};
use crate::timings::{Timing, Timings};
use serde_json::Value;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Why a case ended before it had judged everything.
#[derive(Debug)]
pub enum Stop {
    /// The target or the contract lacks something.
    Skipped(String),
    /// The case could not bring about the situation that it judges.
    Inconclusive(String),
    /// The case missed its moment, and may catch it on another try.
    TooSlow,
}

impl<E: Into<anyhow::Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Inconclusive(format!("{:#}", error.into()))
    }
}

impl std::fmt::Display for Stop {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Skipped(why) | Self::Inconclusive(why) => out.write_str(why),
            Self::TooSlow => {
                out.write_str("the machine or the sender was too slow for the case to act in time")
            }
        }
    }
}

pub type Step<T = ()> = Result<T, Stop>;

pub fn needed<T>(value: Option<T>, what: &str) -> Step<T> {
    value.ok_or_else(|| Stop::Skipped(format!("needs {what}")))
}

/// What all the cases of a run share.
pub struct Bench<'a> {
    pub contract: &'a Contract,
    pub target: &'a Target,
    pub options: &'a Options,
    pub driver: Driver,
    pub receivers: Receivers,
    pub stalls: StallMeter,
}

#[derive(Default)]
struct Ledger {
    findings: RefCell<Vec<Finding>>,
    cleanups: RefCell<Vec<(Operation, Value)>>,
    events: Cell<usize>,
    receivers: Cell<usize>,
}

#[derive(Clone)]
pub struct Session<'a> {
    pub bench: &'a Bench<'a>,
    pub contract: &'a Contract,
    pub timeline: Timeline,
    pub slack: f64,
    /// The timings that differ from the contract's.
    shortened: Timings,
    /// Every timing that this case has chosen for itself, for the report.
    chosen: Rc<RefCell<Vec<Timing>>>,
    ledger: Rc<Ledger>,
}

impl<'a> Session<'a> {
    pub fn new(bench: &'a Bench<'a>, shortened: Timings) -> Self {
        let (contract, slack) = (bench.contract, bench.target.slack_seconds);
        let (chosen, ledger) = Default::default();
        Self {
            bench,
            contract,
            timeline: Timeline::start(),
            slack,
            shortened,
            chosen,
            ledger,
        }
    }

    pub fn can(&self, operation: Operation) -> bool {
        self.bench.target.can(operation)
    }

    pub fn require(&self, operations: &[Operation]) -> Step {
        operations.iter().try_for_each(|operation| {
            needed(
                self.can(*operation).then_some(()),
                &format!("the operation {}", word(operation)),
            )
        })
    }

    async fn request(&self, operation: Operation, arguments: Value) -> Step<Reply> {
        self.require(&[operation])?;
        if arguments["read_only"] == true {
            needed(
                self.bench.target.has_read_only_credentials().then_some(()),
                "read-only credentials",
            )?;
        }
        let name = word(operation);
        let reply = self
            .bench
            .stalls
            .time(self.bench.driver.call(operation, arguments))
            .await;
        let reply = reply.map_err(|error| error.context(format!("operations.{name}")))?;
        match &reply {
            Reply::Refused(why) => self
                .timeline
                .note(format!("{name} is refused: {}", why.status_and_code())),
            Reply::Result(_) if operation.only_reads() => {}
            Reply::Result(_) => self.timeline.note(format!("{name} is done")),
        }
        Ok(reply)
    }

    async fn call(&self, operation: Operation, arguments: Value) -> Step<Value> {
        accepted(operation, self.request(operation, arguments).await?)
    }

    pub fn next_marker(&self) -> String {
        self.ledger.events.update(|count| count + 1);
        record::marker(self.ledger.events.get())
    }

    /// Deletes what the case made, as far as the target can.
    pub async fn clean_up(&self) {
        for (operation, arguments) in self.ledger.cleanups.take() {
            self.bench.driver.call(operation, arguments).await.ok();
        }
    }
}

pub fn accepted(operation: Operation, reply: Reply) -> Step<Value> {
    match reply {
        Reply::Result(result) => Ok(result),
        Reply::Refused(why) => Err(Stop::Inconclusive(format!(
            "operations.{}: refused with {}: {}",
            word(operation),
            why.status,
            why.message
        ))),
    }
}

/// Findings.
impl Session<'_> {
    pub fn expect(
        &self,
        check: &str,
        outcome: impl Into<Outcome>,
        expected: impl ToString,
        seen: impl ToString,
    ) {
        let (expected, seen) = (expected.to_string(), seen.to_string());
        let finding = Finding {
            check: check.to_owned(),
            outcome: outcome.into(),
            expected,
            seen,
        };
        self.ledger.findings.borrow_mut().push(finding);
    }

    pub fn expect_within(&self, check: &str, what: &str, window: Window, seconds: f64) {
        let outcome = window.judge(seconds, self.slack);
        self.expect(
            check,
            outcome,
            format!("{what} after {window}"),
            format!("after {seconds:.1} s"),
        );
    }

    pub fn expect_acceptance(&self, check: &str, what: &str, reply: Reply) {
        let expected = format!("{what} is accepted");
        match reply {
            Reply::Result(_) => self.expect(check, true, expected, "it was"),
            Reply::Refused(why) => self.expect(check, false, expected, why.status_and_code()),
        }
    }

    pub fn expect_refusal(&self, check: &str, what: &str, kind: Option<Refusal>, reply: Reply) {
        let promised = kind.and_then(|kind| self.contract.refusals.get(&kind));
        let expected = format!(
            "{what} is refused with {}",
            promised.map_or("a 4xx", String::as_str)
        );
        match reply {
            Reply::Result(_) => self.expect(check, false, expected, "it was accepted"),
            Reply::Refused(why) => {
                let seen = why.status_and_code();
                let met =
                    promised.is_none_or(|text| *text == seen || *text == why.status.to_string());
                self.expect(check, met, expected, seen);
            }
        }
    }

    /// Runs a piece of a check that the target may be unable to show.
    pub async fn part(&self, check: &str, piece: impl Future<Output = Step>) -> Step {
        match piece.await {
            Err(Stop::Skipped(why)) => self.expect(check, Outcome::Skipped, "", why),
            other => other?,
        }
        Ok(())
    }

    pub fn take_findings(&self) -> Vec<Finding> {
        self.ledger.findings.take()
    }
}

/// Stops a case whose last step had to be over before `time`.
pub fn in_time_for(time: f64) -> Step {
    if now() < time {
        Ok(())
    } else {
        Err(Stop::TooSlow)
    }
}

/// Stops a case whose situation did not come about.
pub fn given(holds: bool, what: impl std::fmt::Display) -> Step {
    holds
        .then_some(())
        .ok_or_else(|| Stop::Inconclusive(format!("waited in vain for {what}")))
}

fn merged(base: &Value, more: Value) -> Value {
    let objects = [base.clone(), more]
        .into_iter()
        .filter_map(|value| value.as_object().cloned());
    Value::Object(objects.flatten().collect())
}

fn decoded<T: serde::de::DeserializeOwned>(operation: &str, result: Value) -> Step<T> {
    serde_path_to_error::deserialize(result)
        .map_err(|error| Stop::Inconclusive(format!("operations.{operation}.result: {error}")))
}

fn text(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| plain(value))
}
