//! Each recorded tape comes out to the nanosecond, by a plain reading of it that shares no code with `record`.

use std::collections::HashMap;

use serde_json::Value;

use crate::rig::{Totals, add, number, record, text};
use crate::tape::Tape;

#[derive(Default)]
struct Expected {
    /// Kernels by their symbols, and copies and memsets under the empty name.
    by_symbol: Totals,
    by_region: Totals,
    without_times: u64,
}

fn read(tape: &Tape) -> Expected {
    let mut open = HashMap::<u64, Vec<&str>>::new();
    let (mut at_call, mut at_node) = (HashMap::new(), HashMap::<u64, Vec<&str>>::new());
    let mut depth_at_capture = usize::MAX;
    for line in &tape.lines {
        let ranges = open.entry(number(&line["thread"])).or_default();
        match (text(&line["is"]), line["id"].as_u64()) {
            ("push", _) => ranges.push(text(&line["text"])),
            ("pop", _) => _ = ranges.pop(),
            ("call", Some(539)) => depth_at_capture = ranges.len(),
            ("call", _) => _ = at_call.insert(number(&line["correlation"]), ranges.clone()),
            ("node", Some(13)) => {
                let captured = ranges.get(depth_at_capture..).unwrap_or_default();
                at_node.insert(number(&line["node"]), captured.to_vec());
            }
            ("node", Some(20)) => {
                let original = at_node[&number(&line["original"])].clone();
                at_node.insert(number(&line["node"]), original);
            }
            _ => {}
        }
    }

    let mut expected = Expected::default();
    let records = tape
        .lines
        .iter()
        .filter_map(|line| line["records"].as_array());
    for record in records
        .flatten()
        .filter(|it| matches!(number(&it["kind"]), 1 | 2 | 10))
    {
        let bytes = hex::decode(text(&record["hex"])).unwrap();
        let word = |at: usize| u64::from_le_bytes(*bytes[at..].first_chunk().unwrap());
        if word(16) == 0 {
            expected.without_times += 1;
            continue;
        }
        let (symbol, ns) = (record["name"].as_str().unwrap_or(""), word(24) - word(16));
        add(&mut expected.by_symbol, symbol, 1, ns);
        if !symbol.is_empty() {
            let parts = [
                at_call.get(&(word(92) & 0xffff_ffff)),
                at_node.get(&word(144)),
            ];
            let path = Vec::from_iter(parts.into_iter().flatten().flatten().copied()).join("/");
            add(&mut expected.by_region, &path, 1, ns);
        }
    }
    expected.by_region.remove("");
    expected
}

fn sum<'a>(totals: impl Iterator<Item = &'a (u64, u64)>) -> (u64, u64) {
    totals.fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1))
}

fn comes_out_right(name: &str) {
    let tape = Tape::recorded(name);
    let (expected, recorded) = (read(&tape), record(&tape, ""));
    let total = |row: &Value| (number(&row["count"]), number(&row["total_ns"]));
    let (copies, kernels): (Vec<_>, Vec<_>) = recorded
        .list("kernels")
        .iter()
        .partition(|it| recorded.is_copy(it));
    let [copies, kernels] =
        [copies, kernels].map(|rows| Vec::from_iter(rows.into_iter().map(total)));

    let mut by_symbol = expected.by_symbol;
    assert_eq!(sum(copies.iter()), by_symbol.remove("").unwrap_or_default());
    assert_eq!(sum(kernels.iter()), sum(by_symbol.values()));
    // A symbol that several cubins have is spread over several rows, and no row has two symbols.
    let unmatched = by_symbol
        .values()
        .filter(|it| !kernels.contains(it))
        .count();
    assert!(
        by_symbol.len() + unmatched <= kernels.len(),
        "{:?}",
        recorded.counts()
    );
    assert_eq!(recorded.by_region(), expected.by_region);

    let failed = tape
        .lines
        .iter()
        .filter(|it| it["id"] == 307 && it["result"] != 0)
        .count();
    let lost = [
        ("unfinished", expected.without_times),
        ("launch_failed", failed as u64),
    ];
    assert_eq!(
        recorded.lost(),
        Vec::from_iter(lost.into_iter().filter(|it| it.1 > 0))
    );
}

macro_rules! tapes {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            comes_out_right(&stringify!($name).replace('_', "-"));
        }
    )*};
}

tapes!(steps graph update threads window unfinished fault reset py_graph py_triton py_jax);
