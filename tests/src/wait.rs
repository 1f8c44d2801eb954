use std::fmt::Debug;
use std::time::{Duration, Instant};

/// Far above any wait that a test expects, so that a busy machine fails nothing.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Reads a value until it is as wanted, and returns it. Panics with the last one when it never is.
#[track_caller]
pub fn wait_until<T: Debug>(mut read: impl FnMut() -> T, wanted: impl Fn(&T) -> bool) -> T {
    let start = Instant::now();
    loop {
        let value = read();
        if wanted(&value) {
            return value;
        }
        assert!(
            start.elapsed() < PATIENCE,
            "still not as wanted after {PATIENCE:?}: {:.3000}",
            format!("{value:?}")
        );
        // Long waits poll slowly, which leaves the cores to the tests that compute.
        std::thread::sleep(
            (start.elapsed() / 8).clamp(Duration::from_millis(15), Duration::from_millis(400)),
        );
    }
}

/// Lets time pass: for a limit to run out, or to show that nothing happens.
pub fn pause(seconds: f64) {
    std::thread::sleep(Duration::from_secs_f64(seconds));
}
