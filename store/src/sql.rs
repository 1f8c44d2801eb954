//! The little that Redial needs from a database, and helpers on top of it.

use std::cell::Cell;

use redial_engine::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Schema;

/// Cloudflare's limit on one statement.
pub const MOST_PARAMETERS: usize = 100;

/// Integers stay below 2^53, so that JavaScript carries them exactly.
#[derive(Clone, Copy, Debug)]
pub enum Param<'a> {
    Integer(i64),
    Text(&'a str),
    Blob(&'a [u8]),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Integer(i64),
    Text(String),
    Blob(Vec<u8>),
}

/// Every failure is an [`Error::storage`].
pub trait Database {
    /// Runs one statement to its end.
    fn query(&self, sql: &str, params: &[Param]) -> Result<Vec<Vec<Value>>>;
    /// Keeps all of the writes that `work` makes, or none. It is never nested.
    fn transaction(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()>;
    /// The bytes in use, not counting free pages.
    fn size(&self) -> Result<u64>;
}

/// One object's storage. It has no tables until its first write, so asking after something that
/// does not exist stores nothing.
pub struct Store<D> {
    pub(crate) database: D,
    pub(crate) schema: Schema,
    pub(crate) has_tables: Cell<bool>,
    in_transaction: Cell<bool>,
}

/// The columns of one row, taken in order.
pub(crate) struct Row(std::vec::IntoIter<Value>);

impl Row {
    pub fn integer(&mut self) -> Result<i64> {
        match self.0.next() {
            Some(Value::Integer(value)) => Ok(value),
            _ => Err(Error::storage("expected an integer column")),
        }
    }

    pub fn text(&mut self) -> Result<String> {
        match self.0.next() {
            Some(Value::Text(value)) => Ok(value),
            _ => Err(Error::storage("expected a text column")),
        }
    }

    pub fn decoded<T: DeserializeOwned>(&mut self) -> Result<T> {
        match self.0.next() {
            Some(Value::Blob(bytes)) => postcard::from_bytes(&bytes).map_err(Error::storage),
            _ => Err(Error::storage("expected a blob column")),
        }
    }
}

/// `weight` is about how long the result will be.
pub(crate) fn encode<T: Serialize + ?Sized>(value: &T, weight: usize) -> Result<Vec<u8>> {
    postcard::to_io(value, Vec::with_capacity(weight)).map_err(Error::storage)
}

/// A list as one parameter, for `json_each`.
pub(crate) fn json_list<T: Serialize>(items: &[T]) -> Result<String> {
    serde_json::to_string(items).map_err(Error::storage)
}

impl<D: Database> Store<D> {
    /// Opens an object's storage, and migrates it if an earlier release wrote it.
    pub fn open(database: D, schema: Schema) -> Result<Self> {
        let store = Self {
            database,
            schema,
            has_tables: Cell::new(false),
            in_transaction: Cell::new(false),
        };
        if let Some(version) = store.stored_version()? {
            store.migrate(version)?;
        }
        Ok(store)
    }

    pub(crate) fn read<T>(
        &self,
        sql: &str,
        params: &[Param],
        read_row: impl Fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        if !self.has_tables.get() {
            return Ok(Vec::new());
        }
        let rows = self.database.query(sql, params)?.into_iter();
        rows.map(|columns| read_row(&mut Row(columns.into_iter())))
            .collect()
    }

    /// Reads the first two columns of each row as integers.
    pub(crate) fn pairs(&self, sql: &str, params: &[Param]) -> Result<Vec<(i64, i64)>> {
        self.read(sql, params, |row| Ok((row.integer()?, row.integer()?)))
    }

    pub(crate) fn write(&self, sql: &str, params: &[Param]) -> Result<()> {
        self.require_tables()?;
        self.database.query(sql, params).map(drop)
    }

    /// Writes rows of `width` columns with as few statements as the limit on parameters allows.
    /// `sql` has `{rows}` where they go.
    pub(crate) fn write_many(&self, sql: &str, width: usize, params: &[Param]) -> Result<()> {
        let row = format!("({})", vec!["?"; width].join(","));
        for group in params.chunks(MOST_PARAMETERS / width * width) {
            let rows = vec![row.as_str(); group.len() / width].join(",");
            self.write(&sql.replace("{rows}", &rows), group)?;
        }
        Ok(())
    }

    pub(crate) fn transaction(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.require_tables()?;
        if self.in_transaction.replace(true) {
            return work();
        }
        let result = self.database.transaction(work);
        self.in_transaction.set(false);
        result
    }

    /// The last `key` of `table` whose `created_at` is before `time`, or 0. Times rise with keys,
    /// so halving finds it with no index.
    pub(crate) fn last_created_before(&self, table: &str, key: &str, time: i64) -> Result<i64> {
        let last = format!(
            "SELECT {key}, created_at FROM {table} WHERE {key} <= ? ORDER BY {key} DESC LIMIT 1"
        );
        let last_through = |through| Ok(self.pairs(&last, &[Param::Integer(through)])?.pop());
        // Everything up to `low` is before the time, and everything after `high` is not.
        let (mut low, mut found) = (0, 0);
        let mut high = last_through(redial_engine::LAST_SEQ)?.map_or(0, |(key, _)| key);
        while low < high {
            let middle = high - (high - low) / 2;
            match last_through(middle)? {
                Some((key, created_at)) if created_at >= time => high = key - 1,
                before => (low, found) = (middle, before.map_or(0, |(key, _)| key)),
            }
        }
        Ok(found)
    }
}
