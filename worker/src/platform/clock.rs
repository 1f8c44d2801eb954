//! Time and timers.

use std::cell::RefCell;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use redial_engine::Millis;
use wasm_bindgen::prelude::*;

use super::js;
use super::object::Awake;

pub fn now() -> Millis {
    worker::js_sys::Date::now() as Millis
}

pub async fn sleep(length: Millis) {
    worker::Delay::from(Duration::from_millis(length.max(0) as u64)).await;
}

/// The result of `work`, unless `deadline` comes first.
pub async fn until<T>(deadline: Millis, work: impl Future<Output = T>) -> Option<T> {
    match select(pin!(work), pin!(sleep(deadline - now()))).await {
        Either::Left((result, _)) => Some(result),
        Either::Right(_) => None,
    }
}

/// One timer, which a later setting replaces.
pub struct Timer {
    callback: Closure<dyn Fn()>,
    pending: RefCell<Option<(JsValue, Awake)>>,
}

impl Timer {
    /// `fire` must call [`Self::clear`].
    pub fn new(fire: impl Fn() + 'static) -> Self {
        Self {
            callback: Closure::new(fire),
            pending: RefCell::new(None),
        }
    }

    pub fn set(&self, delay: Millis, awake: Awake) {
        let handle = js::set_timeout(self.callback.as_ref().unchecked_ref(), delay as f64);
        if let Some((earlier, _)) = self.pending.replace(Some((handle, awake))) {
            js::clear_timeout(&earlier);
        }
    }

    pub fn clear(&self) {
        if let Some((handle, _)) = self.pending.take() {
            js::clear_timeout(&handle);
        }
    }
}
