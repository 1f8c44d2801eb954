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

/// Notices when the machine keeps the harness itself from running, which spoils its measurements.
#[derive(Clone, Default)]
pub struct StallMeter(Arc<Mutex<Vec<(f64, f64)>>>);

impl StallMeter {
    const TICK: f64 = 0.05;

    pub fn start() -> Self {
        let meter = Self::default();
        let stalls = meter.0.clone();
        tokio::spawn(async move {
            loop {
                let before = now();
                sleep(Self::TICK).await;
                let stall = now() - before - Self::TICK;
                if stall > Self::TICK {
                    stalls.lock().unwrap().push((now(), stall));
                }
            }
        });
        meter
    }

    pub fn longest_since(&self, time: f64) -> f64 {
        let stalls = self.0.lock().unwrap();
        let recent = stalls.iter().filter(|(at, _)| *at >= time);
        recent.map(|(_, stall)| *stall).fold(0.0, f64::max)
    }
}
