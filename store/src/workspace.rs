//! A workspace's log and idempotency keys.

use std::ops::RangeInclusive;
use std::rc::Rc;

use redial_engine::workspace::{Chunk, EventKey, LogEnd, LogEntry, WorkspaceStore};
use redial_engine::{Millis, Result, Seq};

use crate::Param::{Blob, Integer, Text};
use crate::sql::{Row, encode, json_list};
use crate::{Database, Store};

const CHUNKS_PER_DELETE: i64 = 1000;

fn log_end(row: &mut Row) -> Result<LogEnd> {
    Ok(LogEnd {
        seq: row.integer()?,
        created_at: row.integer()?,
        last_published: row.integer()?,
    })
}

fn event_key(row: &mut Row) -> Result<EventKey> {
    Ok(EventKey {
        id: row.text()?,
        seq: row.integer()?,
        created_at: row.integer()?,
        fingerprint: row.text()?,
    })
}

impl<D: Database> WorkspaceStore for Store<D> {
    fn append(&self, chunk: &Chunk) -> Result<()> {
        let LogEnd {
            seq,
            created_at,
            last_published,
        } = chunk.end;
        let first_seq = seq + 1 - chunk.entries.len() as Seq;
        let entries = encode(
            &chunk.entries,
            chunk.entries.iter().map(|it| it.event.weight()).sum(),
        )?;
        self.write(
            "INSERT INTO log VALUES (?, ?, ?, ?, ?)",
            &[
                Integer(seq),
                Integer(first_seq),
                Integer(created_at),
                Integer(last_published),
                Blob(&entries),
            ],
        )
    }

    fn log_end(&self) -> Result<Option<LogEnd>> {
        let sql =
            "SELECT last_seq, created_at, last_published FROM log ORDER BY last_seq DESC LIMIT 1";
        Ok(self.read(sql, &[], log_end)?.pop())
    }

    fn entries_after(&self, seq: Seq, most: usize, most_bytes: usize) -> Result<Vec<Rc<LogEntry>>> {
        // SQLite knows a blob's length without reading it. The first chunk goes whatever its size.
        let lengths = self.pairs(
            "SELECT last_seq, length(entries) FROM log WHERE last_seq > ?1
                AND last_seq < (SELECT min(last_seq) FROM log WHERE last_seq > ?1) + ?2
             ORDER BY last_seq",
            &[Integer(seq), Integer(most.max(1) as i64)],
        )?;
        let (mut through, mut bytes) = (seq, 0);
        for (last_seq, length) in lengths {
            if through > seq && bytes >= most_bytes {
                break;
            }
            (through, bytes) = (last_seq, bytes + length as usize);
        }
        let sql = "SELECT entries FROM log WHERE last_seq > ? AND last_seq <= ? ORDER BY last_seq";
        let params = [Integer(seq), Integer(through)];
        let chunks: Vec<Vec<Rc<LogEntry>>> = self.read(sql, &params, Row::decoded)?;
        Ok(chunks
            .into_iter()
            .flatten()
            .filter(|entry| entry.event.seq > seq)
            .collect())
    }

    fn chunk_at_or_before(&self, seq: Seq) -> Result<Option<Chunk>> {
        let sql = "SELECT last_seq, created_at, last_published, entries FROM log WHERE last_seq = coalesce(
            (SELECT last_seq FROM (SELECT last_seq, first_seq FROM log WHERE last_seq >= ?1 ORDER BY last_seq LIMIT 1)
                WHERE first_seq <= ?1),
            (SELECT max(last_seq) FROM log WHERE last_seq < ?1))";
        let chunk = |row: &mut Row| {
            Ok(Chunk {
                end: log_end(row)?,
                entries: row.decoded()?,
            })
        };
        Ok(self.read(sql, &[Integer(seq)], chunk)?.pop())
    }

    fn first_chunk_after(&self, seq: Seq) -> Result<Option<(Seq, Millis)>> {
        let sql = "SELECT last_seq, created_at FROM log WHERE last_seq > ?1 AND first_seq > ?1 ORDER BY last_seq LIMIT 1";
        Ok(self.pairs(sql, &[Integer(seq)])?.pop())
    }

    fn last_seq_created_before(&self, time: Millis) -> Result<Seq> {
        self.last_created_before("log", "last_seq", time)
    }

    fn delete_chunks(
        &self,
        seqs: RangeInclusive<Seq>,
        created_by: Millis,
        most_bytes: u64,
    ) -> Result<()> {
        let (first, last) = (Integer(*seqs.start()), Integer(*seqs.end()));
        let oldest = self.read(
            "SELECT last_seq, created_at, length(entries) FROM log
             WHERE last_seq BETWEEN ?1 AND ?2 AND first_seq >= ?1 ORDER BY last_seq LIMIT ?3",
            &[first, last, Integer(CHUNKS_PER_DELETE)],
            |row| Ok((row.integer()?, row.integer()?, row.integer()? as u64)),
        )?;
        let (mut through, mut bytes) = (0, 0);
        for (last_seq, created_at, length) in oldest {
            if created_at > created_by || bytes >= most_bytes {
                break;
            }
            (through, bytes) = (last_seq, bytes + length);
        }
        self.write(
            "DELETE FROM log WHERE last_seq BETWEEN ?1 AND ?2 AND first_seq >= ?1",
            &[first, Integer(through)],
        )
    }

    fn keys(&self, ids: &[&str]) -> Result<Vec<EventKey>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT * FROM event_keys WHERE id IN (SELECT value FROM json_each(?))";
        self.read(sql, &[Text(&json_list(ids)?)], event_key)
    }

    fn put_keys(&self, keys: &[&EventKey]) -> Result<()> {
        let columns = keys.iter().flat_map(|key| {
            [
                Text(&key.id),
                Integer(key.seq),
                Integer(key.created_at),
                Text(&key.fingerprint),
            ]
        });
        self.write_many(
            "INSERT INTO event_keys VALUES {rows}",
            4,
            &columns.collect::<Vec<_>>(),
        )
    }

    fn keys_after(&self, id: &str, limit: usize) -> Result<Vec<EventKey>> {
        let sql = "SELECT * FROM event_keys WHERE id > ? ORDER BY id LIMIT ?";
        self.read(sql, &[Text(id), Integer(limit as i64)], event_key)
    }

    fn delete_keys(&self, ids: &[&str]) -> Result<()> {
        self.write(
            "DELETE FROM event_keys WHERE id IN (SELECT value FROM json_each(?))",
            &[Text(&json_list(ids)?)],
        )
    }
}
