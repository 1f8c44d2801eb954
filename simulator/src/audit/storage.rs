//! Invariants 2, 4, 5 and 9: what must hold of each commit.

use redial_engine::Millis;
use redial_engine::delivery::{Delivery, Lane};
use redial_engine::event::Origin;
use redial_engine::handover::{Config, Status};
use redial_engine::outcome::Cause;
use redial_engine::policy::Amount;
use redial_engine::time::{HOUR, MINUTE, SECOND};

use super::Account;
use crate::World;

/// A recover takes what had ended when it was asked for, by a clock that may have gone back.
const RECOVER_SLACK: Millis = 2 * MINUTE;
const MOST_BUFFERED: usize = 5 * 1024 * 1024;

fn has_succeeded(delivery: &Delivery) -> bool {
    matches!(delivery.lane, Lane::Succeeded | Lane::SucceededBare)
}

impl World {
    pub(crate) fn audit_writes(&mut self, at: usize, written: Vec<Delivery>) {
        for delivery in written {
            self.note(|| format!("webhook {at} commits {delivery:?}"));
            let account = &mut self.hooks[at].account;
            account.audit_charges(&delivery);
            let changed_at = match account.committed.remove(&delivery.seq) {
                Some((before, ended_at)) if before.lane.is_final() => {
                    account.audit_change_of_final(&before, &delivery, ended_at);
                    ended_at
                }
                before => {
                    if before.is_none() {
                        self.tally.deliveries += 1;
                        account.audit_new(&delivery);
                    }
                    self.tick
                }
            };
            account
                .committed
                .insert(delivery.seq, (delivery, changed_at));
        }
    }

    pub(crate) fn audit_webhook(&self, at: usize) {
        let hook = &self.hooks[at];
        let (Some(engine), false) = (&hook.engine, hook.destroyed) else {
            return;
        };
        let report = engine.report(false).expect("reads do not fail");
        let is_all_stored = report.stored == report.received;
        let buffered = engine.buffered_bytes();
        assert!(
            buffered <= if is_all_stored { 0 } else { MOST_BUFFERED },
            "invariant 9: webhook {at} has {buffered} bytes in memory, and reports {report:?}"
        );
        let (config, disk) = (engine.config(), hook.disk());
        let is_stopped = hook.account.status == Status::Paused || config.suspended;
        let Some(alarm) = hook.alarm() else {
            let waiting = disk.integer("SELECT seq FROM deliveries WHERE lane <= 4 LIMIT 1");
            let may_wait = is_stopped && config.policy.held_seconds.is_none();
            return assert!(
                waiting.is_none() || may_wait,
                "invariant 2: webhook {at} has no alarm for {waiting:?}"
            );
        };
        // An hour is the longest that a receiver can hold back its whole webhook.
        if alarm > self.latest + HOUR + 10 * SECOND && !is_stopped && !config.endpoint.ordered {
            let due = disk.integer("SELECT min(lane_time) FROM deliveries WHERE lane = 2");
            let is_in_time = due.is_none_or(|due| alarm <= due + 10 * SECOND);
            assert!(
                is_in_time,
                "invariant 2: webhook {at} has a retry due at {due:?}, and its alarm is at {alarm}"
            );
        }
    }
}

impl Account {
    fn audit_new(&mut self, delivery: &Delivery) {
        let id = &delivery.event_id;
        match delivery.origin {
            Origin::Replay => {
                return assert!(self.may_replay, "nobody asked to replay {delivery:?}");
            }
            Origin::Published => assert!(
                self.claims.contains_key(id),
                "{delivery:?} did not match its webhook"
            ),
            Origin::Test => {}
        }
        let earlier = self.positions.insert(id.clone(), delivery.seq);
        assert!(
            earlier.is_none(),
            "{delivery:?} is its event's second delivery"
        );
    }

    fn audit_change_of_final(&mut self, before: &Delivery, after: &Delivery, ended_at: Millis) {
        let is_same = after.lane.is_final()
            && (has_succeeded(before), before.attempts, &before.cause)
                == (has_succeeded(after), after.attempts, &after.cause);
        if is_same {
            return;
        }
        let is_retried = self.retrying == Some(self.config().endpoint.delivery_id(before));
        let mut recovers = self.recovers.iter();
        let is_recovered = recovers.any(|(asked_at, span)| {
            asked_at + RECOVER_SLACK >= ended_at && span.contains(&before.created_at)
        });
        let may_change =
            !has_succeeded(before) && before.origin != Origin::Test && (is_retried || is_recovered);
        assert!(may_change, "invariant 4: {before:?} became {after:?}");
        self.was_revived = true;
    }

    fn audit_charges(&mut self, delivery: &Delivery) {
        let real = self.outcomes.entry(delivery.seq).or_default();
        let (failures, record_was_gone) = (real.failures, real.record_was_gone);
        let has_succeeded = has_succeeded(delivery);
        assert!(
            !has_succeeded || real.successes > 0,
            "invariant 1: no 2xx came for {delivery:?}"
        );
        let charged = delivery.attempts - u32::from(has_succeeded);
        assert!(
            charged.max(delivery.rung) <= failures,
            "invariant 5: {delivery:?} really failed {failures} times"
        );
        if has_succeeded || !delivery.lane.is_final() {
            return;
        }
        let age = delivery.due_at - delivery.created_at;
        let ever = |holds: &dyn Fn(&Config) -> bool| self.configs.iter().any(holds);
        let outlived =
            |period: Option<Amount>| period.is_some_and(|it| age + RECOVER_SLACK >= it.millis());
        let is_true = match &delivery.cause {
            None | Some(Cause::SecretUnavailable) => {
                ever(&|it| it.key_id != self.configs[0].key_id)
            }
            Some(Cause::Disabled) => {
                let claim = self
                    .claims
                    .get(&delivery.event_id)
                    .filter(|_| delivery.origin == Origin::Published);
                self.may_be_off || claim.map_or(1, |claim| claim.made_at) <= self.turned_on_at
            }
            Some(Cause::Expired) => ever(&|it| outlived(it.policy.expiry_seconds)),
            Some(Cause::HeldExpired) => ever(&|it| outlived(it.policy.held_seconds)),
            Some(Cause::ObjectNotFound) => record_was_gone,
            Some(Cause::TypeUnsubscribed) => {
                ever(&|it| it.endpoint.event_types != self.configs[0].endpoint.event_types)
                    || self.configs[0].version > 1
            }
            Some(Cause::ScopeMissing) => ever(&|it| !it.family_scopes.is_empty()),
            Some(_) => {
                delivery.origin == Origin::Test
                    || ever(&|it| delivery.rung as usize > it.policy.retry_seconds.len())
            }
        };
        assert!(
            is_true,
            "invariant 1: the reason is not true of {delivery:?}"
        );
    }
}
