//! Every rule of `docs/rules.md` has a test whose name starts with its id.

use std::path::Path;

use regex_lite::Regex;

fn rust_source(folder: &Path) -> String {
    let files = redial_tests::files_below(folder).into_iter();
    let rust = files.filter(|file| file.extension().is_some_and(|it| it == "rs"));
    rust.map(|file| std::fs::read_to_string(file).unwrap())
        .collect()
}

fn ids(pattern: &str, text: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let id = |found: regex_lite::Captures| format!("{}-{}", found[1].to_uppercase(), &found[2]);
    pattern.captures_iter(text).map(id).collect()
}

#[test]
fn every_rule_has_a_test_that_carries_its_id() {
    let root = xtask::root();
    let rules = ids(
        r"(?m)^\| ([A-Z]+)-(\d\d) \|",
        &std::fs::read_to_string(root.join("docs/rules.md")).unwrap(),
    );
    let source = ["engine", "tests"]
        .map(|folder| rust_source(&root.join(folder)))
        .concat();
    let tested = ids(r"#\[test\]\s+fn (all|sc|cx|sw|rd)_(\d\d)_", &source);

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
