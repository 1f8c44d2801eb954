//! The docs and the tests name each other.

use regex_lite::Regex;

fn page(name: &str) -> String {
    std::fs::read_to_string(xtask::root().join("docs").join(name)).unwrap()
}

/// What the pattern's group captures, at each match.
fn found(pattern: &str, text: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    pattern
        .captures_iter(text)
        .map(|groups| groups[1].to_owned())
        .collect()
}

fn test_names() -> Vec<String> {
    let folders = ["engine", "simulator", "tests"].map(|folder| xtask::root().join(folder));
    let files = folders
        .iter()
        .flat_map(|folder| redial_tests::files_below(folder));
    files
        .filter(|file| file.extension().is_some_and(|it| it == "rs"))
        .flat_map(|file| {
            found(
                r"#\[test\]\s+fn (\w+)",
                &std::fs::read_to_string(file).unwrap(),
            )
        })
        .collect()
}

#[test]
fn every_rule_has_a_test_that_carries_its_id() {
    let rules = found(r"(?m)^\| ([A-Z]+-\d\d) \|", &page("rules.md"));
    let names = test_names().join("\n").to_uppercase().replace('_', "-");
    let tested = found(r"(?m)^((?:ALL|SC|CX|SW|RD)-\d\d)-", &names);

    let untested: Vec<_> = rules.iter().filter(|id| !tested.contains(id)).collect();
    assert!(
        untested.is_empty(),
        "no test carries these ids: {untested:?}"
    );
    let unlisted: Vec<_> = tested.iter().filter(|id| !rules.contains(id)).collect();
    assert!(
        unlisted.is_empty(),
        "docs/rules.md lacks these ids: {unlisted:?}"
    );
}

#[test]
fn every_test_that_the_guarantees_cite_exists() {
    let mut cited = found(r"`([a-z0-9]+(?:_[a-z0-9]+){4,})`", &page("guarantees.md"));
    assert!(!cited.is_empty());
    let names = test_names();
    cited.retain(|name| !names.contains(name));
    assert!(cited.is_empty(), "no such tests: {cited:?}");
}
