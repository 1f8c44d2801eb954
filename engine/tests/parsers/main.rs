//! Every reader of outside text: right on its edges, and never a panic on anything.

mod addresses;
mod answers;
mod credentials;
mod publishing;
mod redaction;
mod requests;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(2027),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Good inputs with a few bytes changed, which get further into a parser than noise does.
fn damaged(samples: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![
        any::<u8>(),
        prop::sample::select(&b"\"\\{}[]:,-+.%/09 \0\r\n"[..])
    ];
    let edits = prop::collection::vec((any::<prop::sample::Index>(), 0..3, byte), 0..4);
    (prop::sample::select(samples), edits).prop_map(|(sample, edits)| {
        let mut bytes = sample.as_bytes().to_vec();
        for (place, kind, byte) in edits {
            let at = place.index(bytes.len() + 1);
            let end = (at + usize::from(kind > 0)).min(bytes.len());
            bytes.splice(at..end, (kind < 2).then_some(byte));
        }
        bytes
    })
}

fn damaged_text(samples: &'static [&'static str]) -> impl Strategy<Value = String> {
    damaged(samples).prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn any_json() -> impl Strategy<Value = serde_json::Value> {
    use serde_json::Value;
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "(?s).{0,8}".prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map("[ab0~/]{0,2}", inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}
