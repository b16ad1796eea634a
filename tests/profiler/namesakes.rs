//! Different kernels never share a row or a name.

use kernelscope::executable::{Executable, Export};
use kernelscope::{Options, Profiler};

use crate::support::{Collector, one_kernel};

/// Loads each identifier with its text, and then launches each. Gives the names that the sinks saw, and
/// the statistics' rows in the order of their names.
fn launch(options: Options, loads: &[(&str, &str)]) -> (Vec<String>, Vec<(String, String, u64)>) {
    let (seen, profiler) = Collector::with_profiler(options.keep_statistics().tracy(false));
    let load = |&(identifier, text)| profiler.load(identifier, &one_kernel("k", "k.rs", 1, text));
    let loaded: Vec<_> = loads.iter().map(load).collect();
    loaded
        .iter()
        .for_each(|it| it.by_name("k").zone().run(|| ()));
    let json: serde_json::Value = profiler.statistics().to_json().parse().unwrap();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let rows = json["kernels"].as_array().unwrap().iter();
    let rows = rows.map(|row| {
        (
            text(&row["name"]),
            text(&row["id"]),
            row["count"].as_u64().unwrap(),
        )
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort();
    (
        seen.take().into_iter().map(|seen| seen.name).collect(),
        rows,
    )
}

#[test]
fn every_row_of_a_collision_gets_its_identifier_or_a_hash_in_any_order() {
    let mut loads = [("a", "1"), ("b", "2"), ("b", "3"), ("a", "1"), ("b", "4")];
    let (labels, rows) = launch(Options::new(), &loads);
    assert_eq!([&labels[0], &labels[1], &labels[3]], ["k", "k (b)", "k"]);
    let hashed = rows[..3]
        .iter()
        .map(|(name, id, count)| (*name == format!("k (#{id:.8})"), *count));
    assert_eq!(hashed.collect::<Vec<_>>(), [(true, 1); 3]);
    assert_eq!((&*rows[3].0, rows[3].2, rows.len()), ("k (a)", 2, 4));
    for _ in 0..loads.len() {
        loads.rotate_left(1);
        assert_eq!(launch(Options::new(), &loads).1, rows);
    }
}

#[test]
fn a_filter_matches_a_name_with_or_without_what_was_added() {
    let loads = [("sum_f32", "1"), ("sum_f16", "2")];
    for (filter, expected) in [
        ("k", &["k (sum_f16)", "k (sum_f32)"][..]),
        ("k (sum_f32)", &["k (sum_f32)"]),
        ("*f32*", &["k (sum_f32)"]),
        ("k,!*f32*", &["k (sum_f16)"]),
    ] {
        let rows = launch(Options::new().filter(filter), &loads).1;
        assert_eq!(
            rows.iter().map(|row| &row.0).collect::<Vec<_>>(),
            expected,
            "{filter}"
        );
    }
}

#[test]
fn a_kernel_that_is_called_like_a_renamed_one_is_kept_apart_too() {
    let profiler = Profiler::new(Options::new().keep_statistics().tracy(false)).unwrap();
    let tagged = |tag| {
        Executable::builder()
            .export(Export::new("k").with_tag(tag))
            .build()
    };
    let kernels = [
        profiler.kernel("k (a)"),
        profiler.load("a", &tagged("x")).by_ordinal(0),
        profiler.load("a", &tagged("y")).by_ordinal(0),
        profiler.kernel("k"),
    ];
    kernels.iter().for_each(|kernel| kernel.zone().run(|| ()));
    let statistics = profiler.statistics();
    let names: std::collections::HashSet<_> =
        statistics.kernels().iter().map(|it| it.name()).collect();
    assert_eq!(names.len(), 4, "{names:?}");
}
