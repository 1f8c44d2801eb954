//! Rotation, echo mode and the master key, over hours and days.

use redial_engine::webhook::Capture;
use redial_simulator::{MASTER_KEY, is_signed_by};

use crate::support::*;

const OTHER_KEY: &str = "Hx4dHBsaGRgXFhUUExIREA8ODQwLCgkIBwYFBAMCAQA=";

/// Which of the webhook's secrets signed its last request.
fn signers(bench: &Bench) -> Vec<bool> {
    let hook = &bench.hooks[0];
    hook.secrets
        .iter()
        .map(|secret| is_signed_by(hook.arrivals.last().unwrap(), secret))
        .collect()
}

fn captures(bench: &mut Bench, command: Command) -> Vec<Capture> {
    let Answer::Captures(captures) = bench.command(0, command).unwrap() else {
        panic!("no captures")
    };
    captures
}

#[test]
fn sw_10_each_old_secret_signs_for_its_own_24_hours() {
    let mut bench = Bench::new("standard", 200);
    let start = bench.now();
    for at in [0, 12 * HOUR] {
        bench.run_to(start + at);
        bench.rotate_secret(0, &json!({})).unwrap();
    }
    for (at, expected) in [
        (DAY - SECOND, [true, true, true]),
        (DAY + SECOND, [false, true, true]),
        (36 * HOUR - SECOND, [false, true, true]),
        (36 * HOUR + SECOND, [false, false, true]),
    ] {
        bench.run_to(start + at);
        bench.send();
        assert_eq!(signers(&bench), expected);
    }
}

#[test]
fn cx_11_a_rotation_applies_at_once_to_a_delivery_on_the_ladder() {
    for profile in ["shortcut", "casexchange"] {
        let mut bench = Bench::new(profile, 500);
        bench.send();
        bench.rotate_secret(0, &json!({})).unwrap();
        bench.run_for(MINUTE);
        assert_eq!((bench.sent(), signers(&bench)), (2, vec![false, true]));
    }
}

#[test]
fn cx_23_echo_keeps_the_newest_fifty_for_an_hour() {
    let mut bench = Bench::new("casexchange", 200);
    bench.set_echo(0, true).unwrap();
    let first = bench.send();
    bench.send_many(49);
    let has_first = |bench: &mut Bench| {
        let kept = captures(bench, Command::Captures);
        (
            kept.len(),
            kept.iter().any(|it| it.raw_body.contains(&first)),
        )
    };
    assert_eq!(has_first(&mut bench), (50, true));
    bench.send();
    assert_eq!(has_first(&mut bench), (50, false));
    bench.run_for(HOUR - SECOND);
    assert_eq!(has_first(&mut bench), (50, false));
    bench.run_for(2 * SECOND);
    assert_eq!(
        bench.hooks[0]
            .disk()
            .integer("SELECT count(*) FROM documents WHERE shelf = 10"),
        Some(0)
    );
    assert_eq!((has_first(&mut bench), bench.sent()), ((0, false), 0));
}

#[test]
fn cx_23_echo_accepts_the_previous_secret_for_24_hours() {
    let mut bench = Bench::new("casexchange", 200);
    bench.send();
    let old = bench.hooks[0].arrivals[0].clone();
    bench.rotate_secret(0, &json!({})).unwrap();
    bench.set_echo(0, true).unwrap();
    for (wait, is_valid) in [(DAY - SECOND, true), (2 * SECOND, false)] {
        bench.run_for(wait);
        let command = Command::Capture {
            headers: old.headers.clone(),
            body: old.body.to_vec(),
        };
        assert_eq!(captures(&mut bench, command)[0].signature_valid, is_valid);
    }
}

#[test]
fn a_wrong_master_key_ends_no_delivery_however_long_it_is_set() {
    let mut bench = Bench::new("shortcut", 500);
    let event = bench.send();
    bench.restart_with(settings(&[("REDIAL_MASTER_KEY", OTHER_KEY)]));
    bench.run_for(HOUR);
    bench.jump_clock(40 * DAY);
    bench.run_for(HOUR);
    assert_eq!(
        (bench.webhook(0).unwrap_err().code.as_str(), bench.sent()),
        ("master_key_mismatch", 1)
    );
    bench.answer(0, Reply::status(200));
    bench.restart_with(settings(&[
        ("REDIAL_MASTER_KEY", OTHER_KEY),
        ("REDIAL_PREVIOUS_MASTER_KEYS", MASTER_KEY),
    ]));
    bench.run_for(30 * SECOND);
    assert_eq!(bench.sent(), 2);
    bench.expect(&event, Succeeded, 2, None);
    bench.restart_with(settings(&[("REDIAL_MASTER_KEY", OTHER_KEY)]));
    bench.send();
    assert_eq!((bench.sent(), signers(&bench)), (3, vec![true]));
}
