//! One object's SQLite, in memory. It can fail a write, and it holds statements to Cloudflare's limits.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use redial_engine::delivery::Delivery;
use redial_engine::{Error, Result};
use redial_store::{Database, Param, Value};
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, StatementStatus};

use crate::audit::assert_no_secret;

const MOST_PARAMETERS: usize = 100;
const LARGEST_ROW: usize = 2_000_000;
const MOST_BYTES_READ: usize = 8 * 1024 * 1024;

#[derive(Clone)]
pub struct Disk(Rc<Parts>);

struct Parts {
    connection: Connection,
    /// The write that fails, counting from the next.
    failing_write: Cell<Option<usize>>,
    /// The deliveries written since [`Disk::begin`].
    written: RefCell<Vec<Delivery>>,
    work: Cell<Work>,
}

/// What SQLite has done, in instructions of its virtual machine.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub total: u64,
    pub largest_statement: u64,
}

impl Default for Disk {
    fn default() -> Self {
        let connection = Connection::open_in_memory().expect("SQLite opens");
        connection.set_prepared_statement_cache_capacity(128);
        Self(Rc::new(Parts {
            connection,
            failing_write: Cell::default(),
            written: RefCell::default(),
            work: Cell::default(),
        }))
    }
}

impl Disk {
    /// Starts a step. As in a Durable Object, its writes are committed together.
    pub(crate) fn begin(&self, failing_write: Option<usize>) {
        self.0.failing_write.set(failing_write);
        self.run("BEGIN", &[]);
    }

    /// Returns the deliveries that the step wrote.
    pub(crate) fn commit(&self) -> Vec<Delivery> {
        self.run("COMMIT", &[]);
        self.0.written.take()
    }

    pub(crate) fn roll_back(&self) {
        self.run("ROLLBACK", &[]);
        self.0.written.take();
    }

    /// The work done since the last call.
    pub fn take_work(&self) -> Work {
        self.0.work.take()
    }

    /// The first column of the first row, if there are tables and it is an integer.
    pub fn integer(&self, sql: &str) -> Option<i64> {
        let mut statement = self.0.connection.prepare_cached(sql).ok()?;
        statement.query_row([], |row| row.get(0)).ok()
    }

    /// A statement that SQLite refuses is a fault in the store, never a passing failure.
    fn run(&self, sql: &str, params: &[Param]) -> Vec<Vec<Value>> {
        self.try_run(sql, params)
            .unwrap_or_else(|error| panic!("{error}, in: {sql}"))
    }

    fn try_run(&self, sql: &str, params: &[Param]) -> rusqlite::Result<Vec<Vec<Value>>> {
        let mut statement = self.0.connection.prepare_cached(sql)?;
        let width = statement.column_count();
        let bound = params.iter().map(|param| {
            ToSqlOutput::Borrowed(match *param {
                Param::Integer(number) => number
                    .checked_abs()
                    .filter(|it| *it < 1 << 53)
                    .map(|_| ValueRef::Integer(number))
                    .expect("JavaScript carries the integer exactly"),
                Param::Text(text) => ValueRef::Text(text.as_bytes()),
                Param::Blob(bytes) => ValueRef::Blob(bytes),
            })
        });
        let read = |row: &rusqlite::Row| (0..width).map(|at| row.get_ref(at).map(value)).collect();
        let rows = statement
            .query_map(rusqlite::params_from_iter(bound), read)?
            .collect();
        let steps = statement.reset_status(StatementStatus::VmStep) as u64;
        self.0.work.update(|work| Work {
            total: work.total + steps,
            largest_statement: work.largest_statement.max(steps),
        });
        rows
    }

    fn note_write(&self, sql: &str, params: &[Param]) {
        let mut written = self.0.written.borrow_mut();
        for param in params {
            let bytes = match param {
                Param::Integer(_) => continue,
                Param::Text(text) => text.as_bytes(),
                Param::Blob(bytes) => bytes,
            };
            assert!(bytes.len() < LARGEST_ROW, "a row of {} bytes", bytes.len());
            assert_no_secret(bytes, "storage");
            match (param, sql.split(' ').nth(2)) {
                (Param::Blob(_), Some("deliveries")) => written.push(decode(bytes)),
                (Param::Blob(_), Some("receipts")) => written.extend(decode::<Vec<_>>(bytes)),
                _ => {}
            }
        }
    }
}

fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> T {
    postcard::from_bytes(bytes).expect("a stored delivery can be read back")
}

fn value(column: ValueRef) -> Value {
    match column {
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into()),
        ValueRef::Blob(bytes) => Value::Blob(bytes.into()),
        ValueRef::Null | ValueRef::Real(_) => Value::Null,
    }
}

impl Database for Disk {
    fn query(&self, sql: &str, params: &[Param]) -> Result<Vec<Vec<Value>>> {
        assert!(
            params.len() <= MOST_PARAMETERS,
            "{} parameters in: {sql}",
            params.len()
        );
        if !sql.starts_with("SELECT") {
            let failing = self.0.failing_write.get();
            self.0
                .failing_write
                .set(failing.and_then(|it| it.checked_sub(1)));
            if failing == Some(0) {
                return Err(Error::storage("the simulator failed this write"));
            }
            self.note_write(sql, params);
        }
        let rows = self.run(sql, params);
        let weight = |it: &Value| {
            if let Value::Blob(bytes) = it {
                bytes.len()
            } else {
                64
            }
        };
        let read: usize = rows.iter().flatten().map(weight).sum();
        assert!(
            read <= MOST_BYTES_READ,
            "invariant 9: {read} bytes were read by: {sql}"
        );
        Ok(rows)
    }

    fn transaction(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let written_before = self.0.written.borrow().len();
        self.run("SAVEPOINT work", &[]);
        let result = work();
        if result.is_err() {
            self.run("ROLLBACK TO work", &[]);
            self.0.written.borrow_mut().truncate(written_before);
        }
        self.run("RELEASE work", &[]);
        result
    }

    fn size(&self) -> Result<u64> {
        let read = |pragma| self.integer(pragma).expect("SQLite answers a pragma") as u64;
        Ok((read("PRAGMA page_count") - read("PRAGMA freelist_count")) * 4096)
    }
}
