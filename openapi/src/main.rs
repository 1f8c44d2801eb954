//! Writes `openapi.json` again.

fn main() -> std::io::Result<()> {
    std::fs::write(redial_openapi::FILE, redial_openapi::text())?;
    println!("Wrote {}", redial_openapi::FILE);
    Ok(())
}
