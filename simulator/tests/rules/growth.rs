//! Invariant 9, counted in instructions of SQLite's virtual machine and not in time.

use redial_engine::api::Paging;
use redial_engine::workspace::Listing;
use redial_simulator::{Disk, Work};
use redial_store::{DirectoryFilter, Schema, Store};

use crate::support::*;

type Job = fn(&mut Bench);
type Operation = fn(&mut Bench, &[String]);

/// Each of receipts, exhausted rows and held rows, `size` times over, with ids that have keys.
fn history(size: usize) -> (Bench, Vec<String>) {
    let policy = json!({"retrySeconds": [], "breaker": {"threshold": null}, "heldSeconds": null});
    let mut bench = Bench::with_policy("standard", policy, 200);
    let mut oldest = Vec::new();
    for (part, status) in [200, 500, 0].into_iter().enumerate() {
        bench.answer(0, Reply::status(status));
        bench.set(if status == 0 { "paused" } else { "active" });
        for batch in 0..size / 50 {
            let event_type = if batch == 0 { "rare.one" } else { "common.one" };
            let event = |index| {
                format!(r#"{{"id":"e{part}-{batch}-{index}","type":"{event_type}","data":1}}"#)
            };
            bench
                .publish(&(0..50).map(event).collect::<Vec<_>>())
                .unwrap();
            bench.run_for(2 * SECOND);
        }
        oldest.push(format!("e{part}-0-0"));
    }
    bench.run_for(MINUTE);
    (bench, oldest)
}

fn work_of(bench: &mut Bench, operation: impl FnOnce(&mut Bench)) -> Work {
    let take = |bench: &Bench| {
        (
            bench.workspace_disk().take_work(),
            bench.hooks[0].disk().take_work(),
        )
    };
    take(bench);
    operation(bench);
    let (workspace, webhook) = take(bench);
    Work {
        total: workspace.total + webhook.total,
        largest_statement: workspace.largest_statement.max(webhook.largest_statement),
    }
}

fn list(bench: &mut Bench, status: Option<DeliveryStatus>, event_type: Option<&str>) {
    let query = LogQuery {
        limit: 20,
        status,
        event_type: event_type.map(Into::into),
        ..LogQuery::default()
    };
    bench.page(0, query).unwrap();
}

#[test]
fn no_call_does_more_work_in_a_history_eight_times_as_long() {
    let operations: [(&str, Operation); 12] = [
        ("opening and publishing", |bench, _| {
            bench
                .publish(&[r#"{"id":"new","type":"a.b","data":1}"#.into()])
                .unwrap();
            bench.run_for(MINUTE);
        }),
        ("a page", |bench, _| list(bench, None, None)),
        ("a page of succeeded", |bench, _| {
            list(bench, Some(Succeeded), None)
        }),
        ("a page of exhausted", |bench, _| {
            list(bench, Some(Exhausted), None)
        }),
        ("a page of a status that none has", |bench, _| {
            list(bench, Some(Failed), None)
        }),
        ("a page of a rare type", |bench, _| {
            list(bench, None, Some("rare.one"))
        }),
        ("a page of a type that none has", |bench, _| {
            list(bench, None, Some("absent"))
        }),
        ("finding old events", |bench, oldest| {
            oldest.iter().for_each(|id| drop(bench.delivery(id)))
        }),
        ("statistics", |bench, _| {
            drop(bench.command(0, Command::Stats).unwrap())
        }),
        ("the event log", |bench, oldest| {
            bench
                .call(|engine, _, _| engine.list_events(&Caller::Admin, Paging::first(20)))
                .unwrap();
            bench
                .call(|engine, _, _| engine.event(&Caller::Admin, &oldest[0]))
                .unwrap();
        }),
        ("a test", |bench, _| drop(bench.send_test(0).unwrap())),
        ("a retry", |bench, oldest| {
            bench.suspend(true);
            bench.set("active");
            bench.retry(&oldest[1]).unwrap();
        }),
    ];
    let mut benches = [history(500), history(4000)];
    for (name, operation) in operations {
        let [short, long] = benches
            .each_mut()
            .map(|(bench, oldest)| work_of(bench, |bench| operation(bench, oldest)).total);
        assert!(
            short > 0 && long * 10 <= short * 12,
            "{name}: {short} instructions became {long}"
        );
    }
}

#[test]
fn a_page_of_the_directory_does_no_more_work_among_many_workspaces() {
    let view = Bench::new("standard", 200)
        .call(|engine, _, _| Ok(engine.view()))
        .unwrap();
    let mut listing = Listing {
        instance: "one".into(),
        version: 1,
        view,
        webhooks: 0,
        troubles: Vec::new(),
    };
    let [few, many] = [50, 500].map(|count| {
        let disk = Disk::default();
        let store = Store::open(disk.clone(), Schema::Directory).unwrap();
        for number in 0..count {
            listing.view.id = format!("ws{number}");
            store.put_listing(&listing).unwrap();
        }
        disk.take_work();
        let filters = [
            DirectoryFilter::All,
            DirectoryFilter::Troubled,
            DirectoryFilter::Healthy,
        ];
        assert_eq!(
            filters.map(|which| store.listings(which, count, 20).unwrap().len()),
            [20, 0, 20]
        );
        disk.take_work().total
    });
    assert_eq!(few, many);
}

#[test]
fn bulk_work_is_linear_and_goes_in_bounded_steps() {
    let jobs: [(&str, Job); 6] = [
        ("draining", |bench| bench.set("active")),
        ("replaying", |bench| {
            assert!(bench.replay(0, 0, None).unwrap() > 0)
        }),
        ("cancelling", |bench| {
            bench.suspend(true);
            assert!(bench.recover(0, None) > 0);
            bench.run_for(MINUTE);
            bench.set("disabled");
        }),
        ("recovering", |bench| {
            bench.set("active");
            assert!(bench.recover(0, None) > 0);
        }),
        ("expiring", |bench| {
            bench
                .update_workspace(&json!({"policy": {"heldSeconds": 1}}))
                .unwrap()
        }),
        ("retention", |bench| bench.run_for(40 * DAY)),
    ];
    let mut benches = [history(1000).0, history(3000).0];
    for (name, job) in jobs {
        let [short, long] = benches.each_mut().map(|bench| {
            bench.answer(0, Reply::status(200));
            work_of(bench, |bench| {
                job(bench);
                bench.run_for(10 * MINUTE);
            })
        });
        assert!(
            long.total * 10 <= short.total * 35,
            "{name}: {short:?} became {long:?}"
        );
        assert!(long.largest_statement < 100_000, "{name}: {long:?}");
    }
    assert!(benches.iter_mut().all(|bench| bench.log().is_empty()));
}
