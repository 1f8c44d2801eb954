//! Numbered JSON documents on shelves.

use std::ops::RangeInclusive;

use redial_engine::Result;
use redial_engine::storage::{Direction, Shelf, Storage};

use crate::Param::{Integer, Text};
use crate::{Database, Store};

impl<D: Database> Storage for Store<D> {
    fn atomically(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.transaction(work)
    }

    fn size(&self) -> Result<u64> {
        self.database.size()
    }

    fn put_text(&self, shelf: Shelf, key: i64, json: &str) -> Result<()> {
        self.write(
            "INSERT INTO documents VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET json = excluded.json",
            &[Integer(shelf as i64), Integer(key), Text(json)],
        )
    }

    fn list_text(
        &self,
        shelf: Shelf,
        keys: RangeInclusive<i64>,
        direction: Direction,
        limit: usize,
    ) -> Result<Vec<(i64, String)>> {
        let order = if direction == Direction::NewestFirst {
            "DESC"
        } else {
            "ASC"
        };
        let limit = limit.min(i32::MAX as usize) as i64;
        self.read(
            &format!("SELECT key, json FROM documents WHERE shelf = ? AND key BETWEEN ? AND ? ORDER BY key {order} LIMIT ?"),
            &[Integer(shelf as i64), Integer(*keys.start()), Integer(*keys.end()), Integer(limit)],
            |row| Ok((row.integer()?, row.text()?)),
        )
    }

    fn remove(&self, shelf: Shelf, keys: RangeInclusive<i64>) -> Result<()> {
        self.write(
            "DELETE FROM documents WHERE shelf = ? AND key BETWEEN ? AND ?",
            &[
                Integer(shelf as i64),
                Integer(*keys.start()),
                Integer(*keys.end()),
            ],
        )
    }
}
