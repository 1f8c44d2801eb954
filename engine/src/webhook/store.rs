//! What a webhook needs from storage.

use std::ops::RangeInclusive;

use crate::delivery::{Delivery, Lane};
use crate::event::Payload;
use crate::storage::{EVERY_KEY, Storage};
use crate::{Millis, Result, Seq};

/// A delivery that had to wait has a **row** and a payload of its own. One that succeeded before
/// it was ever written is a **receipt**, and receipts are stored many to a page.
pub trait WebhookStore: Storage {
    fn rows(&self, lane: Lane, select: &Select) -> Result<Vec<Delivery>>;
    fn row(&self, seq: Seq) -> Result<Option<Delivery>>;
    /// The rows of one event in any lane, newest first.
    fn rows_of_event(&self, event_id: &str, through: Seq, limit: usize) -> Result<Vec<Delivery>>;
    fn count_rows(&self, lane: Lane, seqs: RangeInclusive<Seq>) -> Result<u64>;
    /// Every row from the answer on was created at or after `time`, and none before it.
    fn first_seq_created_since(&self, time: Millis) -> Result<Seq>;
    fn put_rows(&self, rows: &[&Delivery]) -> Result<()>;
    /// Their payloads go too.
    fn delete_rows(&self, seqs: &[Seq]) -> Result<()>;

    fn payload(&self, seq: Seq) -> Result<Option<Payload>>;
    fn put_payloads(&self, payloads: &[(Seq, &Payload)]) -> Result<()>;
    fn delete_payloads(&self, seqs: &[Seq]) -> Result<()>;

    /// Receipts come in order, each later than all that are stored.
    fn append_receipts(&self, receipts: &[&Delivery]) -> Result<()>;
    /// Newest first.
    fn receipts(
        &self,
        through: Seq,
        event_type: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Delivery>>;
    /// When the last delivery of the oldest page ended.
    fn oldest_receipts_end(&self) -> Result<Option<Millis>>;
    /// Finds a bounded run of the oldest pages that had ended by then: how many receipts they
    /// hold, and the last of those.
    fn old_receipts(&self, ended_by: Millis) -> Result<(u64, Seq)>;
    fn delete_receipts(&self, through: Seq) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// By [`Delivery::lane_time`], earliest first.
    Soonest,
    Oldest,
    Newest,
}

/// Which rows of a lane to read.
#[derive(Clone, Debug)]
pub struct Select {
    pub order: Order,
    pub limit: usize,
    pub seqs: RangeInclusive<Seq>,
    /// The latest [`Delivery::lane_time`].
    pub due_by: Option<Millis>,
    pub event_type: Option<String>,
    pub except: Vec<Seq>,
}

impl Select {
    pub fn new(order: Order, limit: usize) -> Self {
        Self {
            order,
            limit,
            seqs: EVERY_KEY,
            due_by: None,
            event_type: None,
            except: Vec::new(),
        }
    }

    pub fn due_by(mut self, time: Millis) -> Self {
        self.due_by = Some(time);
        self
    }

    pub fn within(mut self, seqs: RangeInclusive<Seq>) -> Self {
        self.seqs = seqs;
        self
    }
}
