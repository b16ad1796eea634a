//! The verdicts of `compare`, on made-up times whose answers are known.

use serde_json::{Value, json};

use crate::{
    Desk, assert_mentions, assert_near, column, id, kernel, on_host, region, run_of, shaped, with,
};

fn pair(old: &Value, new: &Value) -> Desk {
    Desk::of_steady_sides(old, new)
}

/// Directories with a run for each of these times of one kernel.
pub fn repeated(old: &[u64], new: &[u64]) -> Desk {
    let run = |&ns: &u64| run_of(1, [kernel("k", 10, ns)]);
    Desk::of_sides(old.iter().map(run), new.iter().map(run))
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
    assert_mentions(&table, &["-20.0%", "3->2"]);
}

#[test]
fn another_mix_of_shapes_is_not_a_slower_kernel() {
    let old = shaped("k", &[("1", 90, 100), ("8", 10, 1000)]);
    let mixed = shaped("k", &[("1", 10, 100), ("8", 90, 1000), ("64", 5, 9000)]);
    let comparison = pair(&run_of(1, [old.clone()]), &run_of(1, [mixed])).json("compare old new");
    assert_eq!(comparison["overall"][0]["verdict"], "slower");
    assert_eq!(comparison["kernels"][0]["verdict"], "same");
    assert_near(&comparison["kernels"][0]["change"], 0.0);

    let slower = shaped("k", &[("1", 1, 100), ("8", 1, 1190)]);
    let desk = pair(&run_of(1, [old.clone()]), &run_of(1, [slower]));
    assert_near(&desk.json("compare old new")["kernels"][0]["change"], 0.1);
    let rows = &desk.json("compare old new --by shape")["kernels"];
    assert_eq!(column(rows, "shape"), json!(["1", "8"]));
    assert_eq!(column(rows, "verdict"), json!(["same", "slower"]));

    let apart = shaped("k", &[("64", 5, 9000)]);
    let comparison = pair(&run_of(1, [old]), &run_of(1, [apart])).json("compare old new");
    let row = &comparison["kernels"][0];
    assert_eq!(
        (&row["verdict"], &row["change"]),
        (&json!("unclear"), &Value::Null)
    );
}

#[test]
fn with_few_runs_noise_is_students_interval() {
    let overall = |old, new| repeated(old, new).json("compare old new")["overall"][0].take();
    let (calm, noisy) = (&[990, 1000, 1010][..], &[800, 1000, 1200][..]);
    let slower = overall(calm, &[1089, 1100, 1111]);
    assert_eq!(slower["verdict"], "slower");
    let error = 0.01 * (2.0_f64 / 3.0).sqrt();
    assert_near(&slower["standard_error"], 1.1 * error);
    assert_near(&slower["high"], 1.1 * (2.78 * error).exp() - 1.0);
    assert_eq!(overall(noisy, &[900, 1100, 1300])["verdict"], "unclear");
    assert_eq!(overall(noisy, &[1200])["verdict"], "unclear");
    assert_eq!(overall(calm, &[1200])["verdict"], "slower");
    assert_eq!(overall(calm, &[1030, 1040, 1050])["verdict"], "same");
    assert_eq!(overall(&[1000], &[1400])["verdict"], "unclear");
    assert_eq!(overall(&[1000], &[1600])["verdict"], "slower");
}

#[test]
fn with_more_runs_the_change_is_the_median_of_all_ratios() {
    let desk = repeated(&[1000; 5], &[1100, 1200, 1300, 1400, 9000]);
    let overall = &desk.json("compare old new")["overall"][0];
    assert_eq!(overall["verdict"], "slower");
    for (key, value) in [("change", 0.3), ("low", 0.1), ("high", 8.0)] {
        assert_near(&overall[key], value);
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
        with(
            kernel("edited", 1, 100),
            json!({"id": id("other"), "line": 9}),
        ),
        with(kernel("main (m)", 1, 100), json!({"id": id("main")})),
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
fn a_nested_host_zone_counts_once() {
    let run = |inner_ns: u64| {
        let outer = with(kernel("outer", 1, 20 + inner_ns), json!({"self_ns": 20}));
        let kernels = [outer, kernel("inner", 1, inner_ns), kernel("rest", 1, 100)];
        run_of(1, kernels.map(on_host))
    };
    let desk = pair(&run(80), &run(120));
    let comparison = desk.json("compare old new");
    assert_near(&comparison["overall"][0]["old_ns"], 200.0);
    assert_near(&comparison["overall"][0]["change"], 0.2);
    let rows = &comparison["kernels"];
    assert_eq!(column(rows, "name"), json!(["inner", "outer", "rest"]));
    assert_near(&rows[1]["change"], 0.4);
    assert_near(&rows[1]["effect"], 0.0);
    // Without the inner kernel, its time counts in the one around it.
    for (filter, change) in [("outer", 0.4), ("outer,rest", 0.2)] {
        let chosen = desk.json(&format!("compare old new --filter {filter}"));
        assert_near(&chosen["overall"][0]["change"], change);
    }
}

#[test]
fn a_group_follows_work_from_one_kernel_to_another() {
    let old = [
        kernel("gemm_v1", 4, 100),
        kernel("bias", 4, 25),
        kernel("norm", 1, 9),
    ];
    let new = [kernel("gemm_v2", 2, 300), kernel("norm", 1, 9)];
    let desk = pair(&run_of(1, old), &run_of(1, new));
    let rows = &desk.json("compare old new --group linear=gemm*,bias")["kernels"];
    assert_eq!(column(rows, "name"), json!(["linear", "norm"]));
    assert_eq!(rows[0]["verdict"], "slower");
    assert_near(&rows[0]["change"], 0.2);
    let top = desk.run("compare old new --top 1").stdout;
    assert_mentions(&top, &["gemm_v2", "(3 more)"]);
}

#[test]
fn a_kernel_that_gains_shapes_is_compared_as_a_whole() {
    let mixed = shaped("k", &[("1", 9, 100), ("8", 1, 1100)]);
    let mixed = with(
        mixed,
        json!({"min_ns": 100, "max_ns": 1100, "histogram": [[100, 9], [1100, 1]]}),
    );
    let unshaped = with(mixed.clone(), json!({"shapes": []}));
    let comparison = pair(&run_of(1, [unshaped]), &run_of(1, [mixed])).json("compare old new");
    for list in ["overall", "kernels"] {
        assert_near(&comparison[list][0]["change"], 0.0);
    }
}
