//! The verdicts of `compare`, on made-up times whose answers are known.

use serde_json::{Value, json};

use crate::{Desk, assert_mentions, column, kernel, region, run_of, shaped, with};

fn pair(old: &Value, new: &Value) -> Desk {
    let desk = Desk::new();
    desk.save("old", old).save("new", new);
    desk
}

/// Directories with a run for each of these times of one kernel.
fn repeated(old: &[u64], new: &[u64]) -> Desk {
    let desk = Desk::new();
    for (side, times) in [("old", old), ("new", new)] {
        for (at, &ns) in times.iter().enumerate() {
            desk.save(
                &format!("{side}/{at}.json"),
                &run_of(1, [kernel("k", 10, ns)]),
            );
        }
    }
    desk
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    let value = value.as_f64().unwrap();
    assert!((value - expected).abs() < 1e-4, "{value} is not {expected}");
}

#[test]
fn fusing_two_kernels_is_faster_overall_though_no_row_says_so() {
    let old = [
        kernel("matmul", 10, 600),
        kernel("bias", 10, 300),
        kernel("norm", 10, 100),
    ];
    let new = [kernel("fused", 20, 700), kernel("norm", 20, 100)];
    let desk = pair(&run_of(10, old), &run_of(20, new));
    let comparison = desk.json("compare old new");
    assert_eq!(comparison["overall"][0]["verdict"], "faster");
    assert_near(&comparison["overall"][0]["change"], -0.2);
    let rows = &comparison["kernels"];
    assert_eq!(
        column(rows, "name"),
        json!(["fused", "matmul", "bias", "norm"])
    );
    assert_eq!(
        column(rows, "verdict"),
        json!(["new", "gone", "gone", "same"])
    );
    assert_eq!(column(rows, "effect"), json!([0.7, -0.6, -0.3, 0.0]));
    let table = desk.run("compare old new").stdout;
    assert!(table.starts_with("overall, per frame"), "{table}");
    assert_mentions(&table, &["-20.0%", "3->2", "understates"]);
}

#[test]
fn another_mix_of_shapes_is_not_a_slower_kernel() {
    let old = shaped("k", &[("small", 90, 100), ("large", 10, 1000)]);
    let mixed = shaped(
        "k",
        &[("small", 10, 100), ("large", 90, 1000), ("huge", 5, 9000)],
    );
    let comparison = pair(&run_of(1, [old.clone()]), &run_of(1, [mixed])).json("compare old new");
    assert_eq!(comparison["overall"][0]["verdict"], "slower");
    assert_eq!(comparison["kernels"][0]["verdict"], "same");
    assert_near(&comparison["kernels"][0]["change"], 0.0);

    let slower = shaped("k", &[("small", 1, 100), ("large", 1, 1190)]);
    let desk = pair(&run_of(1, [old.clone()]), &run_of(1, [slower]));
    assert_near(&desk.json("compare old new")["kernels"][0]["change"], 0.1);
    let rows = &desk.json("compare old new --by shape")["kernels"];
    assert_eq!(column(rows, "shape"), json!(["small", "large"]));
    assert_eq!(column(rows, "verdict"), json!(["same", "slower"]));

    let apart = shaped("k", &[("huge", 5, 9000)]);
    let comparison = pair(&run_of(1, [old]), &run_of(1, [apart])).json("compare old new");
    let row = &comparison["kernels"][0];
    assert_eq!(
        (&row["verdict"], &row["change"]),
        (&json!("unclear"), &Value::Null)
    );
}

#[test]
fn with_several_runs_noise_is_the_spread_between_them() {
    let overall = |old, new| repeated(old, new).json("compare old new")["overall"][0].take();
    let (calm, noisy) = (&[990, 1000, 1010][..], &[800, 1000, 1200][..]);
    let slower = overall(calm, &[1089, 1100, 1111]);
    assert_eq!(slower["verdict"], "slower");
    assert_near(
        &slower["standard_error"],
        1.1 * 0.01 * (2.0_f64 / 3.0).sqrt(),
    );
    assert_eq!(overall(noisy, &[900, 1100, 1300])["verdict"], "unclear");
    assert_eq!(overall(noisy, &[1200])["verdict"], "unclear");
    assert_eq!(overall(calm, &[1030, 1040, 1050])["verdict"], "same");
}

#[test]
fn with_one_run_noise_is_the_spread_within_it_and_small_rows_are_unclear() {
    let run = |ns, tiny_ns, grown_ns| {
        let jittery = with(kernel("jittery", 4, 10 * ns), json!({"stddev_ns": 5 * ns}));
        run_of(
            0,
            [
                kernel("big", 100, ns),
                jittery,
                kernel("tiny", 1, tiny_ns),
                kernel("grown", 1, grown_ns),
            ],
        )
    };
    let rows = &pair(&run(1000, 10, 10), &run(1200, 20, 5000)).json("compare old new")["kernels"];
    assert_eq!(
        column(rows, "name"),
        json!(["big", "jittery", "grown", "tiny"])
    );
    assert_eq!(
        column(rows, "verdict"),
        json!(["slower", "unclear", "slower", "unclear"])
    );
}

#[test]
fn only_an_overall_slowdown_above_the_limit_fails() {
    let desk = repeated(&[1000, 1000], &[1100, 1100]);
    for (words, status) in [
        ("old new", 0),
        ("old new --fail-above 5%", 1),
        ("old new --fail-above 9.5 --format json", 1),
        ("old new --fail-above 15%", 0),
        ("new old --fail-above 0", 0),
        ("old new --fail-above 0.05", 2),
        ("old new --fail-above nan%", 2),
        ("old new --fail-above 5% --filter other", 2),
        ("old nothing --fail-above 5%", 2),
    ] {
        desk.save("nothing", &run_of(1, []));
        assert_eq!(
            desk.run(&format!("compare {words}")).status,
            status,
            "{words}"
        );
    }
}

#[test]
fn whole_runs_are_compared_unless_all_have_frames() {
    let desk = pair(
        &run_of(0, [kernel("k", 10, 100)]),
        &run_of(10, [kernel("k", 10, 100)]),
    );
    let comparison = desk.json("compare old new");
    assert_eq!(comparison["per"], "run");
    assert_near(&comparison["overall"][0]["change"], 0.0);
}

#[test]
fn a_kernel_is_followed_through_a_change_of_its_code_or_of_its_name() {
    let old = [kernel("edited", 1, 200), kernel("main", 1, 100)];
    let new = [
        with(kernel("edited", 1, 100), json!({"id": "other", "line": 9})),
        with(kernel("main (m)", 1, 100), json!({"id": "main"})),
    ];
    let rows = &pair(&run_of(1, old), &run_of(1, new)).json("compare old new")["kernels"];
    assert_eq!(column(rows, "verdict"), json!(["faster", "same"]));
}

#[test]
fn a_filter_chooses_what_the_overall_change_is_of() {
    let run = |ns| {
        let regions = [
            region(&["a"], 1, 50, ns + 900),
            region(&["a", "b"], 1, 20, ns),
        ];
        let kernels = [kernel("k", 1, ns), kernel("rest", 1, 900)];
        with(run_of(1, kernels), json!({"regions": regions}))
    };
    let desk = pair(&run(100), &run(200));
    for (words, change) in [
        ("--by region", 0.1),
        ("--filter k", 1.0),
        ("--by region --filter b", 1.0),
    ] {
        let comparison = desk.json(&format!("compare old new {words}"));
        assert_near(&comparison["overall"][0]["change"], change);
    }
    let rows = &desk.json("compare old new --by region")["kernels"];
    assert_eq!(column(rows, "name"), json!(["a", "a/b", "a", "a/b"]));
    assert_eq!(
        column(rows, "verdict"),
        json!(["slower", "slower", "same", "same"])
    );
}

#[test]
fn nested_host_zones_get_a_note() {
    let outer = json!({"clock": "host", "self_ns": 20});
    let inner = with(kernel("inner", 1, 80), json!({"clock": "host"}));
    let run = run_of(1, [with(kernel("outer", 1, 100), outer), inner]);
    let desk = pair(&run, &run);
    assert_mentions(&desk.run("compare old new").stdout, &["Host zones nest"]);
    let one_level = desk.run("compare old new --filter outer").stdout;
    assert!(!one_level.contains("nest"), "{one_level}");
}

#[test]
fn noise_that_could_hide_a_change_gets_a_note() {
    let warns = |times| {
        let table = repeated(times, times).run("compare old new").stdout;
        table.contains("could hide a real change")
    };
    assert!(warns(&[800, 1000, 1200]) && !warns(&[990, 1000, 1010]));
}
