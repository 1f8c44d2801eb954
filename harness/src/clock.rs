//! Time as seconds since the Unix epoch, read from a clock that never jumps.

use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

static ORIGIN: LazyLock<(Instant, Duration)> = LazyLock::new(|| {
    let epoch = SystemTime::now().duration_since(UNIX_EPOCH);
    (Instant::now(), epoch.unwrap_or_default())
});

pub fn now() -> f64 {
    let (instant, epoch) = *ORIGIN;
    (epoch + instant.elapsed()).as_secs_f64()
}

pub async fn sleep(seconds: f64) {
    tokio::time::sleep(Duration::from_secs_f64(seconds.max(0.0))).await;
}

/// Notices what spoils measurements: a machine that keeps the harness itself from running, or a
/// sender so starved that its API stops answering.
#[derive(Clone, Default)]
pub struct StallMeter(Arc<Mutex<Waits>>);

#[derive(Default)]
struct Waits {
    /// When each wait that is still going on began.
    open: Vec<f64>,
    /// When each long wait ended, and how long it was.
    long: Vec<(f64, f64)>,
}

impl StallMeter {
    const TICK: f64 = 0.05;

    pub fn start() -> Self {
        let meter = Self::default();
        let ticking = meter.clone();
        tokio::spawn(async move {
            loop {
                ticking.time(sleep(Self::TICK)).await;
            }
        });
        meter
    }

    /// Awaits something that should take next to no time.
    pub async fn time<T>(&self, quick: impl Future<Output = T>) -> T {
        let _wait = Wait::begin(self);
        quick.await
    }

    pub fn longest_since(&self, time: f64) -> f64 {
        let waits = self.0.lock().unwrap();
        let ended = waits
            .long
            .iter()
            .map(|(end, length)| length.min(end - time));
        let open = waits.open.iter().map(|start| now() - start.max(time));
        ended.chain(open).fold(0.0, f64::max)
    }
}

/// Ends when it is dropped, so that a cancelled call is not taken for an endless one.
struct Wait<'a> {
    meter: &'a StallMeter,
    start: f64,
}

impl<'a> Wait<'a> {
    fn begin(meter: &'a StallMeter) -> Self {
        let start = now();
        meter.0.lock().unwrap().open.push(start);
        Self { meter, start }
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let mut waits = self.meter.0.lock().unwrap();
        if let Some(index) = waits.open.iter().position(|start| *start == self.start) {
            waits.open.swap_remove(index);
        }
        let length = now() - self.start;
        if length > 2.0 * StallMeter::TICK {
            waits.long.push((now(), length));
        }
    }
}
