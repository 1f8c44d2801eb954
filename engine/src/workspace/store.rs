//! What a workspace needs from storage.

use std::ops::RangeInclusive;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Number;
use crate::event::Event;
use crate::storage::Storage;
use crate::{Millis, Result, Seq};

/// Stored by position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogEntry {
    pub event: Rc<Event>,
    /// The webhooks that matched when it was published, in order.
    pub targets: Vec<Number>,
}

/// The last entry of a log, or of a chunk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogEnd {
    pub seq: Seq,
    pub created_at: Millis,
    /// The last entry up to here that was published, so a list can jump over a long replay.
    pub last_published: Seq,
}

/// Entries that were committed together and share a row.
#[derive(Clone, Debug)]
pub struct Chunk {
    pub entries: Vec<Rc<LogEntry>>,
    pub end: LogEnd,
}

/// What is remembered of an event whose id the publisher chose.
#[derive(Clone, Debug, PartialEq)]
pub struct EventKey {
    pub id: String,
    pub seq: Seq,
    pub created_at: Millis,
    /// A hash of its type and content, in hex.
    pub fingerprint: String,
}

pub trait WorkspaceStore: Storage {
    fn append(&self, chunk: &Chunk) -> Result<()>;
    fn log_end(&self) -> Result<Option<LogEnd>>;
    /// The entries that follow `seq`: whole chunks, up to about these limits, and at least one.
    fn entries_after(&self, seq: Seq, most: usize, most_bytes: usize) -> Result<Vec<Rc<LogEntry>>>;
    /// The chunk that holds `seq`, or else the last one before it.
    fn chunk_at_or_before(&self, seq: Seq) -> Result<Option<Chunk>>;
    /// The last position and the time of the first chunk that lies wholly after `seq`.
    fn first_chunk_after(&self, seq: Seq) -> Result<Option<(Seq, Millis)>>;
    /// No entry up to the answer was created at or after `time`.
    fn last_seq_created_before(&self, time: Millis) -> Result<Seq>;
    /// Deletes the oldest chunks that lie within `seqs` and were made by then: at least one, and
    /// up to about `most_bytes`.
    fn delete_chunks(
        &self,
        seqs: RangeInclusive<Seq>,
        created_by: Millis,
        most_bytes: u64,
    ) -> Result<()>;

    fn keys(&self, ids: &[&str]) -> Result<Vec<EventKey>>;
    fn put_keys(&self, keys: &[&EventKey]) -> Result<()>;
    /// In the order of their ids.
    fn keys_after(&self, id: &str, limit: usize) -> Result<Vec<EventKey>>;
    fn delete_keys(&self, ids: &[&str]) -> Result<()>;
}
