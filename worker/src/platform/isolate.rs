//! What every object in an isolate shares.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use rand_chacha::ChaCha20Rng;
use rand_core::{RngCore, SeedableRng};
use redial_engine::rate_limit::{Allowance, RateLimiter, Standing};
use redial_engine::settings::Settings;
use redial_engine::{Millis, Result};
use worker::Env;

thread_local! {
    static SETTINGS: OnceCell<Result<Rc<Settings>>> = const { OnceCell::new() };
    static RNG: RefCell<ChaCha20Rng> = RefCell::new(seeded());
    // Kept here, so that it outlives an idle object.
    static RATES: RefCell<RateLimiter> = RefCell::default();
}

fn seeded() -> ChaCha20Rng {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).expect("the runtime has crypto.getRandomValues");
    ChaCha20Rng::from_seed(seed)
}

pub fn settings(env: &Env) -> Result<Rc<Settings>> {
    let lookup = |name: &str| {
        let value = worker::js_sys::Reflect::get(env, &name.into()).ok()?;
        value
            .as_string()
            .or_else(|| Some(value.as_f64()?.to_string()))
    };
    SETTINGS.with(|settings| {
        settings
            .get_or_init(|| Settings::read(&lookup).map(Rc::new))
            .clone()
    })
}

pub fn with_rng<T>(work: impl FnOnce(&mut dyn RngCore) -> T) -> T {
    RNG.with_borrow_mut(|rng| work(rng))
}

/// A random number in `0..1`.
pub fn luck() -> f64 {
    with_rng(|rng| f64::from(rng.next_u32()) / (f64::from(u32::MAX) + 1.0))
}

pub fn admit(allowances: &[Allowance], now: Millis) -> Option<Standing> {
    RATES.with_borrow_mut(|rates| rates.admit(allowances, now))
}
