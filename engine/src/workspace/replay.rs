//! Sending past events to a webhook again, as new entries of the log.

use std::rc::Rc;

use super::state::Replay;
use super::{STATE_KEY, Workspace, WorkspaceStore, not_active};
use crate::access::Caller;
use crate::api::{CountView, Draft, Span};
use crate::event::{Event, Origin};
use crate::handover::Status;
use crate::storage::Shelf;
use crate::{Error, Millis, Result};

const STEP_ENTRIES: usize = 1024;
const STEP_BYTES: usize = 1024 * 1024;
/// Counting stops here, so that the call answers at once whatever the span.
const MOST_COUNTING_STEPS: u32 = 256;
const MOST_REPLAYS: usize = 100;

/// A replay that is being counted, and has not started.
pub struct ReplayPlan {
    replay: Replay,
    uncounted: Replay,
    steps: u32,
    count: u64,
}

impl Replay {
    fn is_done(&self) -> bool {
        self.after >= self.through
    }
}

impl<S: WorkspaceStore> Workspace<S> {
    pub fn plan_replay(&self, caller: &Caller, id: &str, span: Span) -> Result<ReplayPlan> {
        let (webhook, record) = self.webhook_to_change(caller, id)?;
        self.profile.refuse(!self.profile.extras, "replay")?;
        span.check()?;
        if record.health.status != Status::Active {
            return Err(not_active());
        }
        let replay = Replay {
            webhook,
            after: self.store.last_seq_created_before(span.since.0)?,
            through: self.end.last_published,
            since: span.since.0,
            until: span.until.map(|until| until.0),
        };
        Ok(ReplayPlan {
            replay,
            uncounted: replay,
            steps: 0,
            count: 0,
        })
    }

    /// Counts one bounded step further, and says whether to call again.
    pub fn count_replay(&self, plan: &mut ReplayPlan) -> Result<bool> {
        plan.count += self.next_to_replay(&mut plan.uncounted)?.len() as u64;
        plan.steps += 1;
        Ok(!plan.uncounted.is_done() && plan.steps < MOST_COUNTING_STEPS)
    }

    pub fn start_replay(&mut self, plan: ReplayPlan) -> Result<CountView> {
        if self.state.replays.len() >= MOST_REPLAYS {
            return Err(Error::unavailable(
                "100 replays are still running. Try again when some have ended.",
            ));
        }
        self.webhook_id(plan.replay.webhook)?;
        self.state.replays.push_back(plan.replay);
        self.save(&[], &|_| Ok(()))?;
        Ok(CountView {
            count: plan.count,
            count_is_exact: plan.uncounted.is_done(),
        })
    }

    /// The first replay whose webhook has taken all that it was given.
    pub(super) fn ready_replay(&self) -> Option<usize> {
        let has_room = self.stored_bytes < self.settings.storage_limit / 10 * 9;
        self.state
            .replays
            .iter()
            .position(|it| has_room && self.outbox.has_caught_up(it.webhook))
    }

    pub(super) fn advance_replay(&mut self, index: usize, now: Millis) -> Result<()> {
        let mut replay = self.state.replays[index];
        for event in self.next_to_replay(&mut replay)? {
            let draft = Draft {
                id: Some(event.id.clone()),
                event_type: event.event_type.clone(),
                occurred_at: Some(event.payload.occurred_at),
                form: event.payload.form.clone(),
                bytes: event.payload.bytes.clone(),
            };
            self.stage(draft, Origin::Replay, vec![replay.webhook], now);
        }
        self.state.replays[index] = replay;
        self.state.replays.retain(|replay| !replay.is_done());
        self.commit_with(Some(&|workspace| {
            workspace
                .store
                .put(Shelf::State, STATE_KEY, &workspace.state)
        }))
    }

    /// Reads one step of the log, moves `replay` past it, and returns the events that it wants.
    fn next_to_replay(&self, replay: &mut Replay) -> Result<Vec<Rc<Event>>> {
        let most_bytes = STEP_BYTES.min(self.settings.storage_limit as usize / 20);
        let entries = self
            .store
            .entries_after(replay.after, STEP_ENTRIES, most_bytes)?;
        let is_within = |event: &Event| {
            event.seq <= replay.through && replay.until.is_none_or(|it| event.created_at < it)
        };
        let within: Vec<_> = entries
            .iter()
            .map(|entry| &entry.event)
            .take_while(|it| is_within(it))
            .collect();
        let goes_on = within.last().filter(|_| within.len() == entries.len());
        replay.after = goes_on.map_or(replay.through, |last| last.seq);
        let record = self.webhooks.get(&replay.webhook);
        let is_wanted = |event: &Event| {
            event.origin == Origin::Published
                && event.created_at >= replay.since
                && record.is_some_and(|it| {
                    it.wants(&event.event_type, &event.payload.form, &event.payload.bytes)
                })
        };
        Ok(within
            .into_iter()
            .filter(|event| is_wanted(event))
            .cloned()
            .collect())
    }
}
