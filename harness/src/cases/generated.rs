//! Generated scripts of answers and calls, compared with the model, and shrunk when they fail.

use crate::clock::{now, sleep};
use crate::contract::State;
use crate::model::{self, Failure, Model, Move};
use crate::receiver::{Answer, always};
use crate::record::Timeline;
use crate::session::{Event, Session, Step, Want, Webhook, accepted};
use crate::target::Operation;
use crate::timings::{Amount, Timing};
use futures_util::future::join_all;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::collections::HashMap;

cases! {
    generated {
        "model": "Generated scripts of events, answers and calls lead to the requests that a model predicts",
    }
}

const SCRIPTS_AT_ONCE: usize = 8;
const SHRINKING_SECONDS: f64 = 60.0;
/// Below the threshold of any breaker in common use.
const MOST_FAILURES: usize = 8;

struct Mismatch {
    script: Vec<Move>,
    text: String,
    timeline: Timeline,
}

fn operation_of(call: &Move) -> Operation {
    match call {
        Move::Publish(_) => Operation::Publish,
        Move::Pause => Operation::Pause,
        Move::Disable => Operation::Disable,
        Move::Activate => Operation::Activate,
        Move::RotateSecret => Operation::RotateSecret,
        Move::Retry => Operation::Retry,
    }
}

async fn generated(s: Session<'_>) -> Step {
    let s = s.with(Timing::RetrySeconds, Amount::List(vec![0.3, 0.3]));
    s.time_for(5)?;
    let (seed, count) = (s.bench.options.seed, s.bench.options.scripts);
    let has_log = s.contract.log.is_some() && s.can(Operation::ListDeliveries);
    let mut calls = vec![
        Move::Pause,
        Move::Disable,
        Move::Activate,
        Move::RotateSecret,
        Move::Retry,
    ];
    calls.retain(|call| s.can(operation_of(call)) && (has_log || *call != Move::Retry));
    let mut failures = [500, 404, 302, 503].map(Failure::Status).to_vec();
    // Only a fixed ladder forbids sending again at once after a reset, without counting it.
    failures.extend(s.contract.fixes_the_ladder().then_some(Failure::Reset));
    let strategy = model::scripts(calls, failures);
    let mut runner = TestRunner::new(Config {
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..Config::default()
    });
    let trees = (0..count).filter_map(|_| strategy.new_tree(&mut runner).ok());
    let scripts: Vec<_> = trees.map(|tree| tree.current()).collect();

    let expected = "the requests that the model predicts";
    for batch in scripts.chunks(SCRIPTS_AT_ONCE) {
        if let Some(mismatch) = smallest_mismatch(&s, batch).await? {
            let Mismatch {
                script,
                text,
                timeline,
            } = shrink(&s, mismatch).await;
            s.timeline.adopt(&timeline);
            let replay = format!("--seed {seed} --scripts {count}");
            s.expect(
                "model",
                false,
                expected,
                format!("{text}, in the script {script:?}. Replay with {replay}"),
            );
            return Ok(());
        }
    }
    s.expect(
        "model",
        true,
        expected,
        format!("{count} script(s) agree, from --seed {seed}"),
    );
    Ok(())
}

async fn smallest_mismatch(s: &Session<'_>, scripts: &[Vec<Move>]) -> Step<Option<Mismatch>> {
    let played = join_all(scripts.iter().map(|script| play(s, script.clone()))).await;
    let mismatches = played
        .into_iter()
        .collect::<Step<Vec<_>>>()?
        .into_iter()
        .flatten();
    Ok(mismatches.min_by_key(|mismatch| model::size(&mismatch.script)))
}

/// proptest would try one simpler script after another, and each takes seconds. This tries all at once.
async fn shrink(s: &Session<'_>, mut smallest: Mismatch) -> Mismatch {
    let deadline = now() + SHRINKING_SECONDS;
    while now() < deadline
        && let Ok(Some(smaller)) = smallest_mismatch(s, &model::simpler(&smallest.script)).await
    {
        smallest = smaller;
    }
    smallest
}

async fn play(s: &Session<'_>, script: Vec<Move>) -> Step<Option<Mismatch>> {
    let mut s = s.clone();
    s.timeline = Timeline::start();
    let threshold = s
        .number(Timing::BreakerThreshold)
        .map_or(usize::MAX, |threshold| threshold as usize);
    let hook = s.raw_webhook(always(200)).await?;
    let mut game = Game {
        model: Model::new(s.ladder()?.len() + 1, MOST_FAILURES.min(threshold - 1)),
        secrets: vec![hook.secret()?],
        events: Vec::new(),
        answers: HashMap::new(),
        hook,
    };
    let text = game.play(&script).await?;
    Ok(text.map(|text| Mismatch {
        script,
        text,
        timeline: s.timeline,
    }))
}

/// The sender and the model, side by side.
struct Game<'a> {
    hook: Webhook<'a>,
    model: Model,
    events: Vec<Event>,
    secrets: Vec<String>,
    answers: HashMap<String, Vec<Failure>>,
}

impl Game<'_> {
    async fn play(&mut self, script: &[Move]) -> Step<Option<String>> {
        for next in script {
            if !self.model.allows(next) {
                continue;
            }
            // Events overlap freely. A call waits for quiet, so that its effect is certain.
            if !matches!(next, Move::Publish(_))
                && let Some(mismatch) = self.settle().await?
            {
                return Ok(Some(mismatch));
            }
            self.make(next).await?;
        }
        if let Some(mismatch) = self.settle().await? {
            return Ok(Some(mismatch));
        }
        self.hook.session.outwait_a_retry().await?;
        Ok(self.mismatch())
    }

    async fn make(&mut self, next: &Move) -> Step {
        let retryable = self.model.retryable();
        self.model.apply(next);
        match (next, retryable) {
            (Move::Publish(_), _) => self.publish().await?,
            (Move::RotateSecret, _) => self.secrets.push(self.hook.rotate_secret().await?),
            (Move::Retry, Some(index)) => {
                let entry = self
                    .hook
                    .entry(&self.events[index], &[Want::State(State::Exhausted)])
                    .await?;
                accepted(Operation::Retry, self.hook.retry(&entry).await?)?;
            }
            (call, _) => drop(self.hook.act(operation_of(call)).await?),
        }
        Ok(())
    }

    async fn publish(&mut self) -> Step {
        let marker = self.hook.session.next_marker();
        let failures = &self.model.deliveries[self.events.len()].failures;
        self.answers.insert(marker.clone(), failures.clone());
        let answers = self.answers.clone();
        self.hook.inbox.follow(Box::new(move |arrival| {
            let failures = arrival
                .marker
                .as_ref()
                .and_then(|marker| answers.get(marker));
            match failures.and_then(|failures| failures.get(arrival.attempt - 1)) {
                Some(Failure::Status(code)) => (*code).into(),
                Some(Failure::Reset) => Answer::Reset,
                None => 200.into(),
            }
        }));
        self.events.push(self.hook.publish_marked(marker).await?);
        Ok(())
    }

    async fn settle(&self) -> Step<Option<String>> {
        let s = &self.hook.session;
        let mut pairs = self.events.iter().zip(&self.model.deliveries);
        let paced = s
            .number(Timing::HeldPerMinute)
            .map_or(0.0, |pace| 60.0 / pace);
        let due_in = s.time_for(5)? + paced * self.events.len() as f64;
        while let Some((event, delivery)) = pairs.next()
            && self
                .hook
                .gets(event, delivery.signed_with.len(), due_in)
                .await?
        {}
        if !self.model.is_active() {
            sleep(s.slack / 3.0).await;
        }
        Ok(self.mismatch())
    }

    fn mismatch(&self) -> Option<String> {
        let signing = &self.hook.session.contract.signature;
        self.events
            .iter()
            .zip(&self.model.deliveries)
            .find_map(|(event, delivery)| {
                let (arrivals, marker) = (self.hook.arrivals_of(event), &event.marker);
                let (seen, predicted) = (arrivals.len(), delivery.signed_with.len());
                if seen != predicted {
                    return Some(format!("{seen} request(s) for {marker}, not {predicted}"));
                }
                arrivals
                    .iter()
                    .zip(&delivery.signed_with)
                    .find_map(|(arrival, secret)| {
                        let why = signing
                            .verify(&self.secrets[*secret], &arrival.headers, &arrival.body)
                            .err()?;
                        Some(format!("attempt {} of {marker} has {why}", arrival.attempt))
                    })
            })
    }
}
