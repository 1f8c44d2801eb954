//! Checks that several topics share. They use nothing of Redial's own code.

use hmac::{Hmac, Mac};
use jiff::Timestamp;
use redial_tests::*;
use sha2::Sha256;

pub const PROFILES: [&str; 3] = ["standard", "shortcut", "casexchange"];
pub const LONG_AGO: &str = "2020-01-01T00:00:00.000Z";
pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

/// A policy under which a failed delivery waits for longer than any test.
pub fn no_retry_soon() -> Value {
    json!({"retrySeconds": [3600, 3600]})
}

/// A policy under which the first failure exhausts a delivery.
pub fn one_attempt() -> Value {
    json!({"retrySeconds": []})
}

#[track_caller]
pub fn assert_matches(pattern: &str, actual: &str) {
    let whole = regex_lite::Regex::new(&format!("^(?:{pattern})$")).unwrap();
    assert!(whole.is_match(actual), "`{actual}` is not like {pattern}");
}

#[track_caller]
pub fn assert_uuid(value: &Value) {
    assert_matches("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", &text(value));
}

#[track_caller]
pub fn assert_between(value: f64, low: f64, high: f64) {
    assert!(
        (low..=high).contains(&value),
        "{value} is outside {low} to {high}"
    );
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value
        .as_f64()
        .unwrap_or_else(|| panic!("expected a number, got {value}"))
}

/// Seconds since 1970 of an RFC 3339 time, which must have milliseconds.
#[track_caller]
pub fn seconds(time: &Value) -> f64 {
    let time = text(time);
    assert_matches(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", &time);
    time.parse::<Timestamp>().unwrap().as_millisecond() as f64 / 1000.0
}

pub fn now() -> f64 {
    Timestamp::now().as_millisecond() as f64 / 1000.0
}

/// One string field of each item.
#[track_caller]
pub fn column(items: &[Value], field: &str) -> Vec<String> {
    items.iter().map(|item| text(&item[field])).collect()
}

pub fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

/// Asserts that `actual` has exactly the fields of `example`, each of the same JSON type.
#[track_caller]
pub fn assert_same_shape(actual: &Value, example: &Value) {
    match (actual, example) {
        (Value::Object(fields), Value::Object(wanted)) => {
            assert!(
                fields.keys().eq(wanted.keys()),
                "{actual} is not shaped like {example}"
            );
            for (name, value) in wanted {
                assert_same_shape(&fields[name], value);
            }
        }
        (Value::Array(items), Value::Array(wanted)) => {
            assert_eq!(items.len(), wanted.len(), "length of {actual}");
            for (item, wanted) in items.iter().zip(wanted) {
                assert_same_shape(item, wanted);
            }
        }
        _ => assert_eq!(
            std::mem::discriminant(actual),
            std::mem::discriminant(example),
            "{actual} has not the type of {example}"
        ),
    }
}

/// Whether the stock Standard Webhooks library accepts the request under this secret.
pub fn stock_library_accepts(request: &Request, secret: &str) -> bool {
    let verifier = standardwebhooks::Webhook::new(secret).expect("a secret that the library reads");
    verifier.verify(&request.body, &request.headers).is_ok()
}

/// The `t=…,v1=…` signature of the Shortcut and CaseXchange profiles.
pub fn timestamped_signature(secret: &str, time: i64, body: &str) -> String {
    let mut mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    mac.update(format!("{time}.{body}").as_bytes());
    format!("t={time},v1={}", hex::encode(mac.finalize().into_bytes()))
}

/// Asserts that the header holds that signature, under this secret alone, and returns its time.
#[track_caller]
pub fn assert_signed(request: &Request, header: &str, secret: &str) -> i64 {
    let signature = request.header(header);
    assert_matches(r"t=\d+,v1=[0-9a-f]{64}", signature);
    let time = signature[2..signature.find(',').unwrap()].parse().unwrap();
    assert_eq!(
        signature,
        timestamped_signature(secret, time, request.text())
    );
    assert_between(now() - time as f64, -1.0, 120.0);
    time
}

/// Publishes an event, and returns its delivery once the first attempt has failed.
#[track_caller]
pub fn fail_once(workspace: &Workspace, webhook: &Webhook) -> Value {
    webhook.wait_for(&workspace.publish(), "failed")
}

/// Asserts that the first attempt of the delivery took its time limit, and not much longer.
#[track_caller]
pub fn assert_gave_up_after(webhook: &Webhook, delivery: &Value, limit: f64) {
    let took = number(&webhook.attempts(delivery)[0]["durationMs"]) / 1000.0;
    assert_between(took, limit - 0.1, limit + 4.5);
}

/// The wait between the end of the delivery's last attempt and its next.
#[track_caller]
pub fn scheduled_wait(webhook: &Webhook, delivery: &Value) -> f64 {
    let last = webhook.attempts(delivery).pop().expect("an attempt");
    let ended = seconds(&last["startedAt"]) + number(&last["durationMs"]) / 1000.0;
    seconds(&delivery["nextAttemptAt"]) - ended
}

/// Asserts that no request came sooner after the one before it than its wait.
#[track_caller]
pub fn assert_waited(requests: &[Request], waits: &[f64]) {
    assert_eq!(requests.len(), waits.len() + 1);
    for (pair, wait) in requests.windows(2).zip(waits) {
        assert_between(pair[1].seconds_after(&pair[0]), wait * 0.9, wait + 15.0);
    }
}

/// Runs `work` on several threads at once, and returns their results.
pub fn at_once<T: Send>(threads: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let running: Vec<_> = (0..threads).map(|n| scope.spawn(move || work(n))).collect();
        running
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

/// Runs a test in each profile, side by side.
pub fn in_every_profile(policy: Value, test: impl Fn(&Workspace) + Sync) {
    at_once(PROFILES.len(), |n| {
        test(&Workspace::with_profile(PROFILES[n], policy.clone()))
    });
}

pub fn usage(api: &Api, counter: &str) -> f64 {
    number(&api.get("/v1/usage").expect(200)[counter])
}
