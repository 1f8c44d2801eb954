//! A Durable Object's SQLite, as the store's [`Database`].

use redial_engine::{Error, Result};
use redial_store::{Database, Param, Value};
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::{Array, Uint8Array};

use super::{js, usage};

pub type Store = redial_store::Store<ObjectDatabase>;

pub struct ObjectDatabase {
    storage: js::Storage,
    sql: js::Sql,
}

impl ObjectDatabase {
    pub fn new(storage: js::Storage) -> Self {
        Self {
            sql: storage.sql(),
            storage,
        }
    }
}

pub fn failure(thrown: JsValue) -> Error {
    Error::storage(js::message(&thrown))
}

fn read(column: JsValue) -> Value {
    if let Some(number) = column.as_f64() {
        Value::Integer(number as i64)
    } else if let Some(text) = column.as_string() {
        Value::Text(text)
    } else if column.is_null() {
        Value::Null
    } else {
        Value::Blob(Uint8Array::new(&column).to_vec())
    }
}

impl Database for ObjectDatabase {
    fn query(&self, sql: &str, params: &[Param]) -> Result<Vec<Vec<Value>>> {
        let mut longest = 0;
        let bind = |param: &Param| match *param {
            Param::Integer(number) => JsValue::from_f64(number as f64),
            Param::Text(text) => {
                usage::raise(&mut longest, text.len());
                text.into()
            }
            Param::Blob(bytes) => {
                usage::raise(&mut longest, bytes.len());
                Uint8Array::from(bytes).into()
            }
        };
        let bindings: Vec<JsValue> = params.iter().map(bind).collect();
        let cursor = self.sql.exec(&sql.into(), &bindings).map_err(failure)?;
        let rows = js::collect(&cursor.raw()).map_err(failure)?;
        usage::count(|usage| {
            usage.rows_read += cursor.rows_read() as u64;
            usage.rows_written += cursor.rows_written() as u64;
            usage::raise(&mut usage.peak_bound_parameters, params.len());
            usage::raise(&mut usage.peak_row_bytes, longest);
        });
        Ok(rows
            .iter()
            .map(|row| row.unchecked_into::<Array>().iter().map(read).collect())
            .collect())
    }

    fn transaction(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let mut cause = None;
        // Throwing is what makes the runtime roll back.
        let committed = self.storage.transaction_sync(&mut || {
            work().map_err(|error| JsValue::from(&cause.insert(error).message))
        });
        committed.map_err(|thrown| cause.unwrap_or_else(|| failure(thrown)))
    }

    fn size(&self) -> Result<u64> {
        Ok(self.sql.database_size().map_err(failure)? as u64)
    }
}
