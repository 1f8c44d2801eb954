//! What this isolate has used since it started: the billed items, and the peaks that Cloudflare
//! limits and a local runtime does not.

use std::cell::RefCell;

use serde::Serialize;

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub rows_written: u64,
    pub rows_read: u64,
    pub worker_requests: u64,
    pub object_requests: u64,
    pub alarms: u64,
    pub alarms_set: u64,
    pub queue_messages: u64,
    pub attempts: u64,
    pub awake_ms: u64,
    pub memory_bytes: u64,
    pub storage_bytes: u64,
    pub peak_connections: u32,
    pub peak_subrequests: u32,
    pub peak_bound_parameters: usize,
    pub peak_row_bytes: usize,
    pub peak_queue_message_bytes: usize,
    pub peak_queue_delay_seconds: u32,
}

thread_local!(static USAGE: RefCell<Usage> = RefCell::default());

pub fn count(change: impl FnOnce(&mut Usage)) {
    USAGE.with_borrow_mut(change);
}

pub fn raise<T: Ord + Copy>(peak: &mut T, value: T) {
    *peak = value.max(*peak);
}

pub fn snapshot(storage_bytes: u64) -> Usage {
    use wasm_bindgen::JsCast;
    use worker::js_sys::{ArrayBuffer, WebAssembly::Memory};

    let memory = wasm_bindgen::memory().unchecked_into::<Memory>().buffer();
    Usage {
        memory_bytes: memory.unchecked_into::<ArrayBuffer>().byte_length().into(),
        storage_bytes,
        ..USAGE.with_borrow(|usage| *usage)
    }
}
