//! What this isolate has used since it started: the billed items, and the peaks that Cloudflare
//! limits and a local runtime does not.

use std::cell::RefCell;

use redial_engine::api::UsageView as Usage;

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
