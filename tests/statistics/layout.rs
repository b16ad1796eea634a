//! Tables fit a terminal, and keep every row whole in a file.

use std::collections::HashSet;
use std::sync::LazyLock;

use kernelscope::internal::table::{Page, ROWS, Row, Style, top};
use kernelscope::sink::KernelStatistics;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

static KERNEL: LazyLock<KernelStatistics> = LazyLock::new(|| {
    let kernel = json!({
        "name": "k", "clock": "host", "count": 9, "total_ns": 2_400, "stddev_ns": 471, "min_ns": 100,
        "max_ns": 1_600, "histogram": [[100, 8], [1_600, 1]], "gflops_per_second": 12.5,
    });
    serde_json::from_value(kernel).unwrap()
});

fn row(name: &str, share: f64) -> Row<'static> {
    KERNEL.figures().row(name, share, false)
}

fn lines(style: Style, names: &[String]) -> Vec<String> {
    let rows = names.iter().map(|name| row(name, 1.0 / names.len() as f64));
    let mut text = Vec::new();
    let mut page = Page::new(&mut text, style);
    page.table("kernel", top(rows, style.rows(ROWS))).unwrap();
    let text = String::from_utf8(text).unwrap();
    text.lines().map(String::from).collect()
}

#[test]
fn a_terminal_gets_bars_and_sparklines() {
    let expected = [
        "kernel  count   total  share             mean    min    p50     p99     max  spread    GFLOP/s",
        "a           9  2.40us  50.0%  ████      266ns  100ns  100ns  1.60us  1.60us  █      ▁     12.5",
    ];
    assert_eq!(
        lines(Style::Terminal(120), &["a".into(), "b".into()])[..2],
        expected
    );
}

#[test]
fn no_line_is_wider_than_the_terminal() {
    let names = [
        "x".repeat(500),
        "行列積".repeat(40),
        "\x1b[2J\n".repeat(30),
        "a".into(),
    ];
    for width in 1..200 {
        for line in lines(Style::Terminal(width), &names) {
            assert!(line.width() <= width, "{width}: {line}");
            assert!(!line.contains(char::is_control), "{line:?}");
        }
    }
}

#[test]
fn long_names_stay_distinct_wherever_they_differ() {
    let name = |at| format!("{}1{}", "a".repeat(at), "a".repeat(299 - at));
    let names = [0, 1, 100, 150, 280, 298, 299].map(name);
    for style in [Style::Terminal(80), Style::Plain(120)] {
        let lines = lines(style, &names);
        assert_eq!(
            HashSet::<_>::from_iter(&lines[1..]).len(),
            names.len(),
            "{lines:#?}"
        );
    }
}

#[test]
fn a_shortened_name_keeps_the_part_that_tells_it_from_the_others() {
    let name = |layer| format!("/bert/encoder/layer.{layer}/attention/self/query/MatMul");
    let lines = lines(Style::Terminal(80), &[3, 4].map(name));
    let shown = lines[1..]
        .iter()
        .map(|line| line.split(' ').next().unwrap());
    assert_eq!(
        Vec::from_iter(shown),
        [
            "…/layer.3/atte…f/query/MatMul",
            "…/layer.4/atte…f/query/MatMul"
        ]
    );
}

#[test]
fn a_terminal_sums_the_rest_and_a_file_has_each_row_whole_on_a_line() {
    let names = Vec::from_iter((0..100).map(|at| format!("{}{at}", "long_".repeat(60))));
    let terminal = lines(Style::Terminal(100), &names);
    let rest = Vec::from_iter(terminal[1 + ROWS].split_whitespace().take(5));
    assert_eq!(rest, ["(80", "more)", "720", "192us", "80.0%"]);
    assert_eq!(terminal.len(), ROWS + 2);

    let file = lines(Style::Whole, &names);
    let first_words = file[1..].iter().map(|line| line.split(' ').next().unwrap());
    assert_eq!(Vec::from_iter(first_words), names);
    assert!(file.iter().all(|line| line.is_ascii()));
}
