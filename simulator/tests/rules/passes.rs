//! How long a portal link and its session last.

use redial_engine::access::Role;

use crate::support::*;

fn new_link(bench: &mut Bench) -> String {
    bench
        .call(|engine, dice, now| engine.create_portal_link(&Caller::Admin, Role::Admin, dice, now))
        .unwrap()
        .text
}

fn redeem(bench: &mut Bench, link: &str) -> redial_engine::Result<String> {
    bench.call(|engine, dice, now| Ok(engine.redeem_portal_link(link, dice, now)?.text))
}

#[test]
fn a_portal_link_works_for_15_minutes() {
    let mut bench = Bench::new("standard", 200);
    let (early, late) = (new_link(&mut bench), new_link(&mut bench));
    bench.run_for(15 * MINUTE - SECOND);
    assert!(redeem(&mut bench, &early).is_ok());
    bench.run_for(2 * SECOND);
    assert_eq!(redeem(&mut bench, &late).unwrap_err().status, 401);
}

#[test]
fn a_portal_session_lasts_8_hours_however_many_links_follow() {
    let mut bench = Bench::new("standard", 200);
    let link = new_link(&mut bench);
    let session = redeem(&mut bench, &link).unwrap();
    let check = |bench: &mut Bench| {
        // Each new link clears old passes away.
        new_link(bench);
        bench.call(|engine, _, now| engine.authenticate_session(&session, now))
    };
    bench.run_for(8 * HOUR - SECOND);
    assert!(check(&mut bench).is_ok());
    bench.run_for(2 * SECOND);
    assert_eq!(check(&mut bench).unwrap_err().status, 401);
}
