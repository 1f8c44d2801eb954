//! Invariant 1: which webhooks each event is owed to, and whether they all got it.

use std::collections::HashSet;

use redial_engine::api::{Draft, WebhookView};
use redial_engine::delivery::Lane;
use redial_engine::event::{Form, Origin};
use redial_engine::handover::Status;
use redial_engine::outcome::Cause;
use redial_engine::workspace::Errand;
use serde_json::Value;

use super::Claim;
use crate::World;

pub(crate) struct Published {
    pub draft: Draft,
    /// A publish of it was answered with 202.
    is_accepted: bool,
}

fn matches(webhook: &WebhookView, draft: &Draft) -> bool {
    let has_type = webhook.event_types.iter().any(|pattern| {
        let family = pattern.strip_suffix('*');
        *pattern == draft.event_type || family.is_some_and(|it| draft.event_type.starts_with(it))
    });
    let filter = webhook
        .extras
        .as_ref()
        .and_then(|extras| extras.filter.as_ref());
    has_type
        && filter
            .filter(|_| draft.form == Form::Data)
            .is_none_or(|filter| {
                let data: Value = serde_json::from_slice(&draft.bytes).expect("data is JSON");
                filter.0.iter().all(|(pointer, allowed)| {
                    data.pointer(pointer).is_some_and(|it| allowed.contains(it))
                })
            })
}

impl World {
    /// Notes an event that the workspace took, and may yet lose, with the webhooks that it then had.
    pub(crate) fn note_staged(&mut self, id: &str, draft: Draft, webhooks: &[WebhookView]) {
        let earlier = self.published.get(id).filter(|_| draft.id.is_some());
        let is_repeat = earlier.is_some();
        if earlier.is_some_and(|it| it.is_accepted) {
            return;
        }
        for hook in &mut self.hooks {
            let view = webhooks.iter().find(|view| view.id == hook.id);
            let view = view.filter(|view| matches(view, &draft));
            // Only `standard` has extras, and only it keeps events for a disabled webhook.
            let is_owed = view.is_some_and(|view| {
                view.extras.is_some()
                    || ![view.status, hook.account.status].contains(&Status::Disabled)
            });
            // After a publish with no answer, either of the two may be the one that counts.
            match hook.account.claims.get_mut(id) {
                Some(claim) => claim.is_sure &= is_owed,
                None if view.is_some() => {
                    let claim = Claim {
                        is_sure: is_owed && !is_repeat,
                        made_at: self.tick,
                    };
                    hook.account.claims.insert(id.into(), claim);
                }
                None => {}
            }
        }
        self.published.insert(
            id.into(),
            Published {
                draft,
                is_accepted: false,
            },
        );
    }

    pub(crate) fn note_accepted(&mut self, ids: &[String]) {
        for id in ids {
            self.published
                .get_mut(id)
                .expect("it was staged")
                .is_accepted = true;
            for hook in self
                .hooks
                .iter_mut()
                .filter(|hook| hook.account.claims.get(id).is_some_and(|it| it.is_sure))
            {
                hook.account.unstored.push_back(id.clone());
            }
        }
        self.audit_workspace();
    }

    /// An event that only the log has needs the workspace's alarm.
    pub(crate) fn audit_workspace(&mut self) {
        for (at, hook) in self
            .hooks
            .iter_mut()
            .enumerate()
            .filter(|(_, hook)| !hook.destroyed)
        {
            let account = &mut hook.account;
            while account
                .unstored
                .pop_front_if(|id| account.positions.contains_key(id))
                .is_some()
            {}
            if let (Some(id), None) = (account.unstored.front(), self.home.object.alarm) {
                panic!(
                    "invariants 1 and 2: webhook {at} has not stored {id}, and the workspace has no alarm"
                );
            }
        }
    }

    /// The operator must hear of every delivery that was exhausted while its webhook was on.
    pub(crate) fn audit_announcements(&self) {
        let mut announced = HashSet::new();
        for errand in &self.errands {
            let Errand::Announce(events) = errand else {
                continue;
            };
            for event in events {
                let data: Value = serde_json::from_str(&event.data).expect("data is JSON");
                announced.extend(data["delivery"]["id"].as_str().map(String::from));
            }
        }
        for account in self
            .hooks
            .iter()
            .filter(|hook| !hook.destroyed)
            .map(|hook| &hook.account)
        {
            for (delivery, _) in account.committed.values() {
                let is_news = matches!(delivery.lane, Lane::Exhausted | Lane::ExhaustedBare)
                    && delivery.cause != Some(Cause::Disabled)
                    && delivery.origin != Origin::Test;
                let is_announced =
                    || announced.contains(&account.config().endpoint.delivery_id(delivery));
                assert!(
                    !is_news || is_announced(),
                    "the operator never heard of {delivery:?}"
                );
            }
        }
    }

    /// The first delivery that has not ended, or an event that has not become one.
    pub fn unfinished(&self) -> Option<String> {
        let mut hooks = self
            .hooks
            .iter()
            .enumerate()
            .filter(|(_, hook)| !hook.destroyed);
        hooks.find_map(|(at, hook)| {
            let account = &hook.account;
            let mut owed = account.unstored.iter().chain(&account.tests);
            let missing = owed.find(|id| !account.positions.contains_key(*id));
            let waiting = account
                .committed
                .values()
                .find(|(delivery, _)| !delivery.lane.is_final());
            let missing = missing.map(|id| format!("webhook {at} never stored {id}"));
            missing.or_else(|| {
                waiting.map(|(delivery, _)| {
                    format!("webhook {at} never ends delivery {}", delivery.seq)
                })
            })
        })
    }
}
