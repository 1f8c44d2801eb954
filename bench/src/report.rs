//! Statistics, and Markdown tables that are printed row by row.

use std::time::Duration;

pub fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

/// By nearest rank, so the result is always a value that was measured.
pub fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}

pub fn median(values: Vec<f64>) -> f64 {
    percentile(values, 50)
}

/// Three significant digits, or more for a large number, which gets thousands separators.
pub fn figure(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        ..100.0 => format!(
            "{value:.*}",
            (2.0 - value.abs().log10().floor()).min(6.0) as usize
        ),
        _ => {
            let digits = format!("{value:.0}");
            let groups: Vec<_> = digits
                .as_bytes()
                .rchunks(3)
                .rev()
                .map(String::from_utf8_lossy)
                .collect();
            groups.join(",")
        }
    }
}

pub fn figure_if_known(value: Option<f64>) -> String {
    value.map_or_else(|| "not measured".to_owned(), figure)
}

pub fn ratio(value: f64, base: f64) -> String {
    format!("{:.2}×", value / base)
}

pub fn heading<T: ToString>(columns: impl IntoIterator<Item = T>) {
    let columns: Vec<_> = columns
        .into_iter()
        .map(|column| column.to_string())
        .collect();
    println!();
    row(&columns);
    println!("{}|", "|---".repeat(columns.len()));
}

pub fn row<T: ToString>(cells: impl IntoIterator<Item = T>) {
    let cells: Vec<_> = cells.into_iter().map(|cell| cell.to_string()).collect();
    println!("| {} |", cells.join(" | "));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let values: Vec<f64> = (1..=200).rev().map(f64::from).collect();
        assert_eq!(
            (percentile(values.clone(), 50), percentile(values, 99)),
            (100.0, 198.0)
        );
        assert_eq!(
            (median(vec![3.0, 1.0, 2.0]), percentile(vec![7.0], 99)),
            (2.0, 7.0)
        );
    }

    #[test]
    fn figures_keep_three_digits() {
        let figures = [0.0, 0.01234, 1.5, 42.42, 999.6, 1_234_567.0].map(figure);
        assert_eq!(
            figures,
            ["0", "0.0123", "1.50", "42.4", "1,000", "1,234,567"]
        );
    }
}
