//! One workspace: its settings, tokens and webhooks, and the log that is also its outbox.
//!
//! A host calls [`Workspace::poll`] after every step and does what it says. A publish is answered
//! once [`Workspace::is_committed`] holds, and a change once its [`Ticket`] is reached.
//!
//! After an error for which [`crate::Error::is_storage_failure`] holds, the host must drop the
//! value, refuse the publishes that were waiting, and open it again.

mod administration;
mod commands;
mod commit;
mod cursors;
mod errands;
mod events;
mod outbox;
mod publish;
mod replay;
mod retention;
mod schedule;
mod secrets;
mod state;
mod store;
mod tokens;
mod webhooks;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::rc::Rc;

pub use commands::not_active;
pub use cursors::Ticket;
pub use errands::{Errand, Listing, OperatorEvent, Trouble};
pub use outbox::{Call, Message};
pub use replay::ReplayPlan;
pub use schedule::Effects;
pub use store::{Chunk, EventKey, LogEnd, LogEntry, WorkspaceStore};
pub use tokens::Pass;

use self::commit::Staged;
use self::cursors::Outbox;
use self::errands::Errands;
use self::state::{Marks, State, WebhookRecord};
use self::tokens::Token;
use crate::policy::Policy;
use crate::profile::Profile;
use crate::settings::Settings;
use crate::storage::{Direction, EVERY_KEY, Shelf};
use crate::wake::WakeUp;
use crate::{Error, Millis, Result};

pub const DEFAULT_WORKSPACE: &str = "default";
/// Redial publishes its own events here.
pub const OPERATOR_WORKSPACE: &str = "operator";
/// These exist without being created, and cannot be deleted.
pub const BUILT_IN_WORKSPACES: [&str; 2] = [OPERATOR_WORKSPACE, DEFAULT_WORKSPACE];

const STATE_KEY: i64 = 0;
const MARKS_KEY: i64 = 1;

/// A webhook's number in its workspace.
pub type Number = u32;

pub struct Workspace<S> {
    store: S,
    settings: Rc<Settings>,
    state: State,
    profile: &'static Profile,
    policy: Policy,
    webhooks: BTreeMap<Number, WebhookRecord>,
    tokens: HashMap<u32, Token>,
    /// The end of what is committed.
    end: LogEnd,
    staged: Staged,
    /// Publishes in a row that found no other staged.
    lone_publishes: u32,
    /// The newest entries, so that a webhook that keeps up costs no read.
    recent: VecDeque<Rc<LogEntry>>,
    recent_bytes: usize,
    outbox: Outbox,
    marks: Marks,
    errands: Errands,
    /// Exact when storage is more than half full, and otherwise no less than the truth.
    stored_bytes: u64,
    /// When the oldest entry that no webhook needs was made. It may be too early, never too late.
    oldest_entry_at: Option<Millis>,
    timer: WakeUp,
    alarm: WakeUp,
}

impl<S: WorkspaceStore> Workspace<S> {
    /// Opens the workspace that `store` holds. `alarm` is the alarm that is set.
    pub fn open(store: S, settings: Rc<Settings>, alarm: Option<Millis>) -> Result<Option<Self>> {
        let Some(state) = store.get(Shelf::State, STATE_KEY)? else {
            return Ok(None);
        };
        Self::with_state(store, settings, state, alarm).map(Some)
    }

    fn with_state(
        store: S,
        settings: Rc<Settings>,
        state: State,
        alarm: Option<Millis>,
    ) -> Result<Self> {
        let profile = state.profile.profile();
        let marks: Marks = store.get(Shelf::State, MARKS_KEY)?.unwrap_or_default();
        let end = store
            .log_end()?
            .filter(|end| end.seq > marks.end.seq)
            .unwrap_or(marks.end);
        let records = store.list(
            Shelf::Webhooks,
            EVERY_KEY,
            Direction::OldestFirst,
            usize::MAX,
        )?;
        let webhooks = records
            .into_iter()
            .map(|(key, record)| (key as Number, record))
            .collect();
        Ok(Self {
            policy: Policy::resolve(profile, &state.overrides)?,
            outbox: Outbox::open(&webhooks, &marks, end.seq),
            errands: Errands::open(&store)?,
            stored_bytes: store.size()?,
            oldest_entry_at: store
                .first_chunk_after(0)?
                .map(|(_, created_at)| created_at),
            staged: Staged::default(),
            lone_publishes: 0,
            recent: VecDeque::new(),
            recent_bytes: 0,
            tokens: HashMap::new(),
            timer: WakeUp(None),
            alarm: WakeUp(alarm),
            store,
            settings,
            state,
            profile,
            webhooks,
            end,
            marks,
        })
    }

    pub fn id(&self) -> &str {
        &self.state.id
    }

    /// Tells this workspace from an earlier one under the same id.
    pub fn instance(&self) -> &str {
        &self.state.instance
    }

    pub fn profile(&self) -> &'static Profile {
        self.profile
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn is_deleting(&self) -> bool {
        self.state.deleting
    }

    /// Whether every webhook has confirmed its latest settings.
    pub fn is_configuration_confirmed(&self) -> bool {
        self.present_webhooks()
            .all(|(_, it)| it.confirmed_version >= it.version)
    }

    /// Whether a deleted webhook's object is gone.
    pub fn is_destroyed(&self, number: Number) -> bool {
        !self.webhooks.contains_key(&number)
    }

    pub fn stored_bytes(&self) -> Result<u64> {
        self.store.size()
    }

    /// The webhooks that have not been deleted.
    fn present_webhooks(&self) -> impl DoubleEndedIterator<Item = (Number, &WebhookRecord)> {
        self.webhooks
            .iter()
            .filter(|(_, it)| !it.deleted)
            .map(|(number, it)| (*number, it))
    }

    fn find_webhook(&self, id: &str) -> Result<(Number, &WebhookRecord)> {
        let mut webhooks = self.present_webhooks();
        let found = webhooks.find(|(_, it)| it.endpoint.id.eq_ignore_ascii_case(id));
        found.ok_or_else(|| Error::not_found("webhook"))
    }

    /// Writes the state and the webhooks with these numbers, together with `also`.
    fn save(&mut self, numbers: &[Number], also: &dyn Fn(&S) -> Result<()>) -> Result<()> {
        self.store.atomically(&mut || {
            for (number, record) in numbers
                .iter()
                .filter_map(|it| self.webhooks.get_key_value(it))
            {
                self.store.put(Shelf::Webhooks, (*number).into(), record)?;
            }
            self.store.put(Shelf::State, STATE_KEY, &self.state)?;
            also(&self.store)
        })
    }

    /// Stores a change to these webhooks' settings, and sees to it that they hear of it.
    fn reconfigure(&mut self, numbers: &[Number]) -> Result<()> {
        for number in numbers {
            if let Some(record) = self.webhooks.get_mut(number) {
                record.version += 1;
                self.outbox.prod(*number);
            }
        }
        self.save(numbers, &|_| Ok(()))
    }

    fn reconfigure_all(&mut self) -> Result<()> {
        self.reconfigure(&self.webhooks.keys().copied().collect::<Vec<_>>())
    }
}
