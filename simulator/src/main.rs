//! Runs the seeded simulator: one seed with every step shown, or a range of seeds.

use std::process::ExitCode;

use redial_simulator::{Tally, scenario};

const USAGE: &str =
    "Give one seed, such as 7, to see each of its steps, or a range, such as 0..1000.";

fn main() -> ExitCode {
    match run(&std::env::args().nth(1).unwrap_or_default()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}

fn run(argument: &str) -> Result<(), String> {
    let seed = |text: &str| text.parse::<u64>().map_err(|_| USAGE);
    let tallies = match argument.split_once("..") {
        Some((first, end)) => scenario::run_all(seed(first)?..seed(end)?, false)?,
        None => scenario::run_all(seed(argument)?..seed(argument)?.saturating_add(1), true)?,
    };
    let sum = |count: fn(&Tally) -> u64| tallies.iter().map(count).sum::<u64>();
    println!("Every invariant held in {} runs:", tallies.len());
    for (count, what) in [
        (sum(|it| it.deliveries), "deliveries"),
        (sum(|it| it.requests), "requests"),
        (sum(|it| it.steps), "steps"),
        (sum(|it| it.restarts), "restarts"),
        (sum(|it| it.failed_writes), "failed writes"),
        (
            sum(|it| it.faulty_messages),
            "lost, doubled or late messages",
        ),
        (sum(|it| it.clock_jumps), "clock jumps"),
    ] {
        println!("{count:>12} {what}");
    }
    Ok(())
}
