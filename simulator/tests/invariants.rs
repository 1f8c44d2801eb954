//! A quick run of the seeded simulator. `cargo run -p redial-simulator -- 0..1000` is a long one.

use redial_simulator::scenario;

fn run(seeds: std::ops::Range<u64>) {
    let tallies = scenario::run_all(seeds, false).unwrap_or_else(|failure| panic!("{failure}"));
    assert!(
        tallies
            .iter()
            .any(|it| it.requests > 0 && it.restarts > 0 && it.failed_writes > 0)
    );
}

#[test]
fn the_invariants_hold_under_faults() {
    run(0..4);
}

#[test]
fn the_invariants_hold_under_other_faults() {
    run(4..15);
}
