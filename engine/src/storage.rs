//! The storage that every object has: transactions, and numbered JSON documents on shelves.

use std::ops::RangeInclusive;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, LAST_SEQ, Result};

pub const EVERY_KEY: RangeInclusive<i64> = 0..=LAST_SEQ;

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shelf {
    State = 0,
    Config = 1,
    Webhooks = 2,
    Tokens = 3,
    RevokedTokens = 4,
    PortalPasses = 5,
    Notifications = 6,
    Errands = 7,
    Notices = 8,
    Hours = 9,
    Captures = 10,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    OldestFirst,
    NewestFirst,
}

pub trait Storage {
    /// Keeps all of the writes that `work` makes, or none.
    fn atomically(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()>;

    /// The bytes in use.
    fn size(&self) -> Result<u64>;

    fn put_text(&self, shelf: Shelf, key: i64, json: &str) -> Result<()>;

    fn list_text(
        &self,
        shelf: Shelf,
        keys: RangeInclusive<i64>,
        direction: Direction,
        limit: usize,
    ) -> Result<Vec<(i64, String)>>;

    fn remove(&self, shelf: Shelf, keys: RangeInclusive<i64>) -> Result<()>;

    fn put<T: Serialize>(&self, shelf: Shelf, key: i64, value: &T) -> Result<()> {
        self.put_text(
            shelf,
            key,
            &serde_json::to_string(value).map_err(Error::storage)?,
        )
    }

    fn get<T: DeserializeOwned>(&self, shelf: Shelf, key: i64) -> Result<Option<T>> {
        let mut found = self.list(shelf, key..=key, Direction::OldestFirst, 1)?;
        Ok(found.pop().map(|(_, value)| value))
    }

    fn list<T: DeserializeOwned>(
        &self,
        shelf: Shelf,
        keys: RangeInclusive<i64>,
        direction: Direction,
        limit: usize,
    ) -> Result<Vec<(i64, T)>> {
        let read = |(key, json): (i64, String)| {
            Ok((key, serde_json::from_str(&json).map_err(Error::storage)?))
        };
        self.list_text(shelf, keys, direction, limit)?
            .into_iter()
            .map(read)
            .collect()
    }
}
