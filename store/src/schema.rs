//! The tables of each kind of object, as a list of migrations.
//!
//! A released migration never changes. Blobs hold the engine's types in postcard, which stores
//! fields by position, so a change to one of those types needs a migration that rewrites them.

use redial_engine::{Error, Result};

use crate::{Database, Param, Store, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Schema {
    Workspace,
    Webhook,
    Slots,
    Directory,
}

const DOCUMENTS: &str = "CREATE TABLE documents (
    shelf INTEGER NOT NULL, key INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY (shelf, key)
) WITHOUT ROWID";

/// Each index row is billed as a row, so the tables that every event touches have none.
const WORKSPACE: &[&[&str]] = &[&[
    DOCUMENTS,
    "CREATE TABLE log (
        last_seq INTEGER PRIMARY KEY, first_seq INTEGER NOT NULL, created_at INTEGER NOT NULL,
        last_published INTEGER NOT NULL, entries BLOB NOT NULL
    )",
    "CREATE TABLE event_keys (
        id TEXT PRIMARY KEY, seq INTEGER NOT NULL, created_at INTEGER NOT NULL,
        fingerprint TEXT NOT NULL
    ) WITHOUT ROWID",
]];

const WEBHOOK: &[&[&str]] = &[&[
    DOCUMENTS,
    "CREATE TABLE deliveries (
        seq INTEGER PRIMARY KEY, lane INTEGER NOT NULL, lane_time INTEGER NOT NULL,
        created_at INTEGER NOT NULL, event_id TEXT NOT NULL, event_type TEXT NOT NULL,
        delivery BLOB NOT NULL
    )",
    "CREATE INDEX deliveries_by_lane ON deliveries (lane)",
    "CREATE INDEX deliveries_by_time ON deliveries (lane, lane_time)",
    "CREATE INDEX deliveries_by_type ON deliveries (lane, event_type)",
    "CREATE INDEX deliveries_by_event ON deliveries (event_id)",
    "CREATE TABLE payloads (seq INTEGER PRIMARY KEY, payload BLOB NOT NULL)",
    "CREATE TABLE receipts (
        last_seq INTEGER PRIMARY KEY, first_seq INTEGER NOT NULL, count INTEGER NOT NULL,
        ended_at INTEGER NOT NULL, page BLOB NOT NULL
    )",
    // Which stretches of the receipts have a type: one row for many deliveries.
    "CREATE TABLE receipt_types (
        event_type TEXT NOT NULL, stretch INTEGER NOT NULL, PRIMARY KEY (event_type, stretch)
    ) WITHOUT ROWID",
]];

const SLOTS: &[&[&str]] = &[&[DOCUMENTS]];

const DIRECTORY: &[&[&str]] = &[&[
    "CREATE TABLE workspaces (
        position INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,
        instance TEXT NOT NULL, version INTEGER NOT NULL, troubled INTEGER NOT NULL,
        listing TEXT NOT NULL
    )",
    "CREATE INDEX workspaces_by_health ON workspaces (troubled)",
]];

impl Schema {
    fn migrations(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::Workspace => WORKSPACE,
            Self::Webhook => WEBHOOK,
            Self::Slots => SLOTS,
            Self::Directory => DIRECTORY,
        }
    }
}

impl<D: Database> Store<D> {
    /// Durable Objects refuse `PRAGMA user_version`, so the version is in a table.
    pub(crate) fn stored_version(&self) -> Result<Option<usize>> {
        let find = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'format'";
        if self.database.query(find, &[])?.is_empty() {
            return Ok(None);
        }
        match self
            .database
            .query("SELECT version FROM format", &[])?
            .concat()[..]
        {
            [Value::Integer(version)] => Ok(Some(version as usize)),
            _ => Err(Error::storage("the format table has no version")),
        }
    }

    pub(crate) fn require_tables(&self) -> Result<()> {
        if self.has_tables.get() {
            Ok(())
        } else {
            self.migrate(0)
        }
    }

    pub(crate) fn migrate(&self, from: usize) -> Result<()> {
        let migrations = self.schema.migrations();
        let Some(missing) = migrations.get(from..) else {
            return Err(Error::storage(format!(
                "format {from} was written by a later release of Redial"
            )));
        };
        if !missing.is_empty() {
            let run = |sql: &str, params: &[Param]| self.database.query(sql, params).map(drop);
            self.database.transaction(&mut || {
                missing
                    .iter()
                    .copied()
                    .flatten()
                    .try_for_each(|sql| run(sql, &[]))?;
                run(
                    "CREATE TABLE IF NOT EXISTS format (version INTEGER NOT NULL)",
                    &[],
                )?;
                run("DELETE FROM format", &[])?;
                run(
                    "INSERT INTO format VALUES (?)",
                    &[Param::Integer(migrations.len() as i64)],
                )
            })?;
        }
        self.has_tables.set(true);
        Ok(())
    }
}
