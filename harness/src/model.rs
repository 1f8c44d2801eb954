//! A small model of a sender: what a script of events and calls has to lead to, time aside.

use crate::contract::State;
use proptest::prelude::*;

/// One way for a receiver to fail an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    Status(u16),
    Reset,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Move {
    /// An event whose attempts meet these failures, and after them a 200.
    Publish(Vec<Failure>),
    Pause,
    Disable,
    Activate,
    RotateSecret,
    /// Retries the newest delivery that used up its ladder.
    Retry,
}

/// Scripts of these `calls`, and of events that meet these `failures`.
pub fn scripts(calls: Vec<Move>, failures: Vec<Failure>) -> impl Strategy<Value = Vec<Move>> {
    let failure = prop::sample::select(failures);
    let publish = prop::collection::vec(failure, 0..5)
        .prop_map(Move::Publish)
        .boxed();
    let mut moves = vec![(calls.len() as u32 + 1, publish)];
    moves.extend(calls.into_iter().map(|call| (1, Just(call).boxed())));
    prop::collection::vec(prop::strategy::Union::new_weighted(moves), 1..10)
}

/// Counts moves and failures.
pub fn size(script: &[Move]) -> usize {
    let failures = script.iter().map(|next| {
        if let Move::Publish(failures) = next {
            failures.len()
        } else {
            0
        }
    });
    script.len() + failures.sum::<usize>()
}

/// The script with its end, a move or a failure left out, and each of its failures alone.
pub fn simpler(script: &[Move]) -> Vec<Vec<Move>> {
    let mut candidates = Vec::new();
    for (index, next) in script.iter().enumerate() {
        let (before, after) = (&script[..index], &script[index + 1..]);
        candidates.extend([before.to_vec(), [before, after].concat()]);
        let Move::Publish(failures) = next else {
            continue;
        };
        for (place, failure) in failures.iter().enumerate() {
            let fewer = Move::Publish([&failures[..place], &failures[place + 1..]].concat());
            candidates.extend([
                [before, &[fewer], after].concat(),
                vec![Move::Publish(vec![*failure])],
            ]);
        }
    }
    candidates.retain(|candidate| (1..size(script)).contains(&size(candidate)));
    candidates.sort();
    candidates.dedup();
    candidates
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Status {
    Active,
    Paused,
    Disabled,
}

#[derive(Debug, PartialEq)]
pub struct Delivery {
    pub failures: Vec<Failure>,
    /// For each request that the receiver has to have seen, how many rotations came before it.
    pub signed_with: Vec<usize>,
    /// Nothing for an event that found the webhook disabled.
    pub state: Option<State>,
}

pub struct Model {
    pub deliveries: Vec<Delivery>,
    attempts: usize,
    /// How many more failures the script may cause without waking a breaker.
    failures_left: usize,
    status: Status,
    rotations: usize,
}

impl Model {
    pub fn new(attempts: usize, failures_left: usize) -> Self {
        Self {
            deliveries: Vec::new(),
            attempts,
            failures_left,
            status: Status::Active,
            rotations: 0,
        }
    }

    pub fn is_active(&self) -> bool {
        self.status == Status::Active
    }

    pub fn retryable(&self) -> Option<usize> {
        let used_up = |delivery: &Delivery| {
            delivery.state == Some(State::Exhausted) && delivery.signed_with.len() >= self.attempts
        };
        self.deliveries
            .iter()
            .rposition(used_up)
            .filter(|_| self.is_active())
    }

    /// Whether the contracts agree on what this move does now.
    pub fn allows(&self, next: &Move) -> bool {
        match next {
            Move::Pause => self.is_active(),
            Move::Disable => self.status != Status::Disabled,
            Move::Activate => !self.is_active(),
            Move::Retry => self.retryable().is_some(),
            Move::Publish(_) | Move::RotateSecret => true,
        }
    }

    /// Makes the move, and every attempt that follows from it.
    pub fn apply(&mut self, next: &Move) {
        match next {
            Move::Publish(failures) => {
                let failures: Vec<_> = failures.iter().copied().take(self.failures_left).collect();
                self.failures_left -= failures.len();
                let state = (self.status != Status::Disabled).then_some(State::Held);
                self.deliveries.push(Delivery {
                    failures,
                    signed_with: Vec::new(),
                    state,
                });
            }
            Move::Pause => self.status = Status::Paused,
            Move::Disable => self.status = Status::Disabled,
            Move::Activate => self.status = Status::Active,
            Move::RotateSecret => self.rotations += 1,
            Move::Retry => {
                if let Some(index) = self.retryable() {
                    self.deliveries[index].state = Some(State::Held);
                }
            }
        }
        for delivery in &mut self.deliveries {
            while delivery.state == Some(State::Held) && self.status != Status::Paused {
                if self.status == Status::Active {
                    delivery.signed_with.push(self.rotations);
                }
                let made = delivery.signed_with.len();
                if self.status == Status::Active && made > delivery.failures.len() {
                    delivery.state = Some(State::Succeeded);
                } else if self.status == Status::Disabled || made >= self.attempts {
                    delivery.state = Some(State::Exhausted);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_leads_to_the_attempts_that_the_rules_give() {
        let failing = |times| Move::Publish(vec![Failure::Reset; times]);
        let mut model = Model::new(2, 8);
        let script = [
            failing(2),
            Move::Pause,
            failing(1),
            Move::RotateSecret,
            Move::Activate,
            Move::Retry,
            Move::Pause,
            failing(0),
            Move::Disable,
            failing(0),
            Move::Activate,
        ];
        script.iter().for_each(|next| model.apply(next));
        let outcomes: Vec<_> = model
            .deliveries
            .into_iter()
            .map(|it| (it.signed_with, it.state))
            .collect();
        let expected = [
            (vec![0, 0, 1], Some(State::Succeeded)),
            (vec![1, 1], Some(State::Succeeded)),
            (vec![], Some(State::Exhausted)),
            (vec![], None),
        ];
        assert_eq!(outcomes, expected);
    }
}
