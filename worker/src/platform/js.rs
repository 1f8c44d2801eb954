//! Bindings that `workers-rs` lacks, or has only in a form that copies or can throw past Rust.

use wasm_bindgen::prelude::*;
use worker::js_sys::{Array, Function, Promise, Uint8Array};
use worker::web_sys;

#[wasm_bindgen]
extern "C" {
    pub type ObjectState;
    #[wasm_bindgen(method, getter)]
    pub fn storage(this: &ObjectState) -> Storage;

    #[derive(Clone)]
    pub type Storage;
    #[wasm_bindgen(method, getter)]
    pub fn sql(this: &Storage) -> Sql;
    #[wasm_bindgen(method, catch, js_name = transactionSync)]
    pub fn transaction_sync(
        this: &Storage,
        work: &mut dyn FnMut() -> Result<(), JsValue>,
    ) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch, js_name = getAlarm)]
    pub fn get_alarm(this: &Storage) -> Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch, js_name = setAlarm)]
    pub fn set_alarm(this: &Storage, at: f64) -> Result<(), JsValue>;
    #[wasm_bindgen(method, catch, js_name = deleteAll)]
    pub fn delete_all(this: &Storage) -> Result<Promise, JsValue>;

    pub type Sql;
    #[wasm_bindgen(method, catch, variadic)]
    pub fn exec(this: &Sql, query: &JsValue, bindings: &[JsValue]) -> Result<Cursor, JsValue>;
    #[wasm_bindgen(method, catch, getter, js_name = databaseSize)]
    pub fn database_size(this: &Sql) -> Result<f64, JsValue>;

    pub type Cursor;
    #[wasm_bindgen(method)]
    pub fn raw(this: &Cursor) -> JsValue;
    #[wasm_bindgen(method, getter, js_name = rowsRead)]
    pub fn rows_read(this: &Cursor) -> f64;
    #[wasm_bindgen(method, getter, js_name = rowsWritten)]
    pub fn rows_written(this: &Cursor) -> f64;
    #[wasm_bindgen(catch, js_namespace = Array, js_name = from)]
    pub fn collect(iterator: &JsValue) -> Result<Array, JsValue>;

    #[derive(Clone)]
    pub type Namespace;
    #[wasm_bindgen(method, catch, js_name = idFromName)]
    pub fn id_from_name(this: &Namespace, name: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch)]
    pub fn get(this: &Namespace, id: &JsValue) -> Result<Stub, JsValue>;

    #[derive(Clone)]
    pub type Stub;
    #[wasm_bindgen(method, catch, js_name = fetch)]
    pub fn forward(this: &Stub, request: &web_sys::Request) -> Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch, js_name = fetch)]
    pub fn fetch(this: &Stub, url: &JsValue, options: &Options) -> Result<Promise, JsValue>;

    #[wasm_bindgen(catch)]
    pub fn fetch(url: &JsValue, options: &Options) -> Result<Promise, JsValue>;

    /// The options of a request or of a response.
    #[wasm_bindgen(js_name = Object)]
    pub type Options;
    #[wasm_bindgen(constructor, js_class = "Object")]
    pub fn new() -> Options;
    #[wasm_bindgen(method, setter)]
    pub fn set_method(this: &Options, method: &JsValue);
    #[wasm_bindgen(method, setter)]
    pub fn set_redirect(this: &Options, redirect: &JsValue);
    #[wasm_bindgen(method, setter)]
    pub fn set_cache(this: &Options, cache: &JsValue);
    #[wasm_bindgen(method, setter)]
    pub fn set_headers(this: &Options, headers: &JsValue);
    #[wasm_bindgen(method, setter)]
    pub fn set_body(this: &Options, body: &Uint8Array);
    #[wasm_bindgen(method, setter)]
    pub fn set_signal(this: &Options, signal: &web_sys::AbortSignal);
    #[wasm_bindgen(method, setter)]
    pub fn set_status(this: &Options, status: u16);

    #[wasm_bindgen(js_name = Headers)]
    #[derive(Clone)]
    pub type Headers;
    #[wasm_bindgen(method)]
    pub fn get(this: &Headers, name: &JsValue) -> Option<String>;

    #[wasm_bindgen(js_name = Promise)]
    type Resolved;
    #[wasm_bindgen(static_method_of = Resolved, js_class = "Promise")]
    fn resolve() -> Resolved;
    #[wasm_bindgen(method)]
    fn then(this: &Resolved, job: &JsValue);

    pub type Chunk;
    #[wasm_bindgen(method, getter)]
    pub fn value(this: &Chunk) -> Option<Uint8Array>;

    #[wasm_bindgen(js_name = setTimeout)]
    pub fn set_timeout(callback: &Function, delay: f64) -> JsValue;
    #[wasm_bindgen(js_name = clearTimeout)]
    pub fn clear_timeout(handle: &JsValue);

    #[wasm_bindgen(js_namespace = console)]
    pub fn log(line: &str);
}

/// A JavaScript string that is made once for each place that names it.
macro_rules! constant {
    ($text:expr) => {{
        thread_local!(static TEXT: wasm_bindgen::JsValue = $text.into());
        TEXT.with(Clone::clone)
    }};
}
pub(crate) use constant;

/// The message of something that JavaScript threw.
pub fn message(thrown: &JsValue) -> String {
    match thrown.dyn_ref::<worker::js_sys::Error>() {
        Some(error) => error.message().into(),
        None => thrown.as_string().unwrap_or_default(),
    }
}

/// Waits for the promise of a call that may also throw at once.
pub async fn settled(promise: Result<Promise, JsValue>) -> Result<JsValue, JsValue> {
    worker::wasm_bindgen_futures::JsFuture::from(promise?).await
}

/// Headers as pairs, which the runtime reads faster than it builds and copies a `Headers`.
pub fn header_pairs<'a>(headers: impl IntoIterator<Item = (&'a str, &'a str)>) -> JsValue {
    let pair = |(name, value): (&str, &str)| Array::of2(&name.into(), &value.into());
    headers.into_iter().map(pair).collect::<Array>().into()
}

/// Futures are woken through `queueMicrotask`, which the runtime implements at many times the
/// cost of a promise job. The two run in the same queue.
pub fn use_promise_jobs_for_microtasks() {
    let queue = Closure::<dyn Fn(JsValue)>::new(|job: JsValue| Resolved::resolve().then(&job));
    let _ = worker::js_sys::Reflect::set(
        &worker::js_sys::global(),
        &"queueMicrotask".into(),
        &queue.into_js_value(),
    );
}
