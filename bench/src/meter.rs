//! CPU time and memory of a sender's processes, from Linux's `/proc`. Elsewhere there are no readings.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use tokio::time::sleep;

/// `/proc` counts CPU time in hundredths of a second.
const MILLIS_PER_TICK: f64 = 10.0;
const SETTLE_INTERVAL: Duration = Duration::from_millis(500);
const MAX_SETTLE_INTERVALS: u32 = 40;
/// A tenth of a core.
const IDLE_MILLIS_PER_INTERVAL: f64 = 50.0;

pub struct Meter {
    roots: Vec<u32>,
}

pub struct Usage {
    pub cpu_millis: Option<f64>,
    pub megabytes: Option<f64>,
}

impl Meter {
    pub fn new(roots: Vec<u32>) -> Self {
        Self { roots }
    }

    /// Runs `work`. The reading lasts until the sender is idle, so that work put off until later counts.
    pub async fn measure<T>(&self, work: impl Future<Output = Result<T>>) -> Result<(T, Usage)> {
        let before = self.cpu_millis();
        let outcome = work.await?;
        // Not before: a reading walks the page tables, and stalls both the sender and this thread.
        let megabytes = self.megabytes();
        self.settle().await;
        let cpu_millis = self
            .cpu_millis()
            .zip(before)
            .map(|(after, before)| after - before);
        Ok((
            outcome,
            Usage {
                cpu_millis,
                megabytes,
            },
        ))
    }

    /// Waits for a second, and then until the sender is nearly idle.
    pub async fn settle(&self) {
        sleep(SETTLE_INTERVAL).await;
        for _ in 0..MAX_SETTLE_INTERVALS {
            let before = self.cpu_millis().unwrap_or_default();
            sleep(SETTLE_INTERVAL).await;
            if self.cpu_millis().unwrap_or_default() - before <= IDLE_MILLIS_PER_INTERVAL {
                return;
            }
        }
    }

    /// User and system time, that of children which have ended included.
    pub fn cpu_millis(&self) -> Option<f64> {
        self.sum("stat", |stat| {
            let after_name = stat.rsplit_once(") ")?.1;
            let ticks = after_name
                .split(' ')
                .skip(11)
                .take(4)
                .map(|field| field.parse::<f64>().ok());
            Some(ticks.sum::<Option<f64>>()? * MILLIS_PER_TICK)
        })
    }

    /// The proportional set size, in which memory that processes share counts once.
    pub fn megabytes(&self) -> Option<f64> {
        self.sum("smaps_rollup", |rollup| {
            let line = rollup.lines().find_map(|line| line.strip_prefix("Pss:"))?;
            Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
        })
    }

    fn sum(&self, file: &str, read: impl Fn(&str) -> Option<f64>) -> Option<f64> {
        let files = self
            .roots
            .iter()
            .flat_map(|&pid| family(pid))
            .map(|pid| format!("/proc/{pid}/{file}"));
        files
            .filter_map(|path| read(&fs::read_to_string(path).ok()?))
            .reduce(|sum, value| sum + value)
    }
}

/// A process and all that descend from it.
fn family(pid: u32) -> Vec<u32> {
    let children =
        fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    let children = children
        .split_whitespace()
        .filter_map(|child| child.parse().ok());
    std::iter::once(pid)
        .chain(children.flat_map(family))
        .collect()
}
