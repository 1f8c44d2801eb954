#[test]
fn the_committed_file_is_what_the_code_generates() {
    let committed = std::fs::read_to_string(redial_openapi::FILE).unwrap();
    assert!(
        committed.lines().eq(redial_openapi::text().lines()),
        "openapi/openapi.json is stale. Write it again with: cargo run -p redial-openapi"
    );
}
