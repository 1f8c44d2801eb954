//! The timings in force in a case, and waiting by them.

use super::{Session, Step, needed};
use crate::clock::{now, sleep};
use crate::document::word;
use crate::judge::Window;
use crate::timings::{Amount, Timing};

const POLL_SECONDS: f64 = 0.2;
const DEFAULT_START_SECONDS: f64 = 60.0;
const PENALTY_SECONDS: f64 = 90.0;

impl Session<'_> {
    /// Uses this value if the target lets cases choose it.
    pub fn with(mut self, timing: Timing, amount: Amount) -> Self {
        if self.bench.target.adjusts(timing) && !self.bench.options.real_time {
            self.shortened.insert(timing, amount);
            self.chosen.borrow_mut().push(timing);
        }
        self
    }

    /// Asks for a ladder of the same length whose waits are all `seconds`.
    pub fn with_waits(self, seconds: f64) -> Step<Self> {
        let waits = vec![seconds; self.ladder()?.len()];
        Ok(self.with(Timing::RetrySeconds, Amount::List(waits)))
    }

    /// Goes back to the sender's own ladder.
    pub fn unshortened(mut self) -> Step<Self> {
        self.shortened
            .retain(|timing, _| !self.bench.target.adjusts(*timing));
        let is_own =
            !self.shortened.contains_key(&Timing::RetrySeconds) || self.bench.options.real_time;
        needed(
            is_own.then_some(self),
            "the real ladder: a target that adjusts it, or --real-time",
        )
    }

    pub fn chosen_timings(&self) -> Vec<Timing> {
        self.chosen.borrow().clone()
    }

    pub fn numbers(&self, timing: Timing) -> Step<&[f64]> {
        let amount = self
            .shortened
            .get(&timing)
            .or(self.contract.timings.get(&timing));
        needed(
            amount.map(Amount::numbers),
            &format!("timings.{}", word(timing)),
        )
    }

    pub fn number(&self, timing: Timing) -> Step<f64> {
        Ok(self.numbers(timing)?[0])
    }

    /// A timing that the case has to sit through.
    pub fn waitable(&self, timing: Timing) -> Step<f64> {
        self.afford(self.number(timing)?)
    }

    pub fn afford(&self, seconds: f64) -> Step<f64> {
        let affordable = seconds <= self.bench.options.longest_wait;
        needed(
            affordable.then_some(seconds),
            &format!("a wait of {seconds:.0} s: shorten it, or use --real-time"),
        )
    }

    pub fn ladder(&self) -> Step<Vec<Window>> {
        let jitter = self.number(Timing::Jitter).unwrap_or(0.0);
        let waits = self.numbers(Timing::RetrySeconds)?;
        Ok(waits
            .iter()
            .map(|wait| Window::around(*wait, jitter))
            .collect())
    }

    pub fn first_wait(&self) -> Step<Window> {
        let wait = self.ladder()?[0];
        self.afford(wait.latest).map(|_| wait)
    }

    /// The longest that the first `attempts` of a failing delivery may take.
    pub fn time_for(&self, attempts: usize) -> Step<f64> {
        if attempts <= 1 {
            return Ok(0.0);
        }
        let waits = self.ladder()?.into_iter().take(attempts - 1);
        // A sender that is bound to no ladder may stay away longer from a receiver that seems overloaded.
        let penalty = if self.contract.fixes_the_ladder() {
            0.0
        } else {
            PENALTY_SECONDS
        };
        Ok(self.afford(waits.map(|wait| wait.latest).sum())? + penalty)
    }

    /// Listens long enough to hear a retry that should not come.
    pub async fn outwait_a_retry(&self) -> Step {
        sleep(self.first_wait()?.latest + self.slack).await;
        Ok(())
    }

    /// How long after something is due the harness gives up on it.
    pub fn patience(&self) -> f64 {
        self.number(Timing::StartSeconds)
            .unwrap_or(DEFAULT_START_SECONDS)
            + self.slack
    }

    /// Reads until `done`, which is due in `due_in` seconds, and gives the last reading either way.
    pub async fn poll<T>(
        &self,
        due_in: f64,
        read: impl AsyncFn() -> Step<T>,
        done: impl Fn(&T) -> bool,
    ) -> Step<T> {
        let deadline = now() + due_in + self.patience();
        loop {
            let is_last = now() > deadline;
            let reading = read().await?;
            if is_last || done(&reading) {
                return Ok(reading);
            }
            sleep(POLL_SECONDS.max(due_in / 500.0)).await;
        }
    }

    pub async fn eventually(&self, due_in: f64, condition: impl Fn() -> bool) -> Step<bool> {
        self.poll(due_in, async || Ok(condition()), |holds| *holds)
            .await
    }
}
