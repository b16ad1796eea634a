//! Where both sides have steps, `compare` leads with the cost of a step.

use serde_json::{Value, json};

use crate::{Desk, assert_mentions, assert_near, column, kernel, run_of, with};

/// A kind of step with these kernels, each with its launches in one step and their duration.
fn kind(letter: &str, count: u64, idle_ns: u64, kernels: &[(&str, u64, u64)]) -> Value {
    let launches: u64 = kernels.iter().map(|it| it.1).sum();
    let busy_ns: u64 = kernels.iter().map(|it| it.1 * it.2).sum();
    let kernels = kernels.iter();
    let kernels =
        kernels.map(|(name, count, ns)| json!({"name": name, "count": count, "p50_ns": ns}));
    json!({
        "kind": letter, "count": count, "launches": launches, "wall_ns": busy_ns + idle_ns,
        "busy_ns": busy_ns, "kernels": kernels.collect::<Value>(),
    })
}

/// A model that loads, reads one prompt, and makes `tokens`. Its kinds are lettered by their time.
fn model(tokens: u64, gemv_launches: u64, idle_ns: u64) -> Value {
    let is_mostly_decode = tokens > 10;
    let [decode, prefill] = if is_mostly_decode {
        ["A", "B"]
    } else {
        ["B", "A"]
    };
    let mut kinds = [
        kind(prefill, 1, 100, &[("gemm", 8, 1000), ("norm", 4, 10)]),
        kind(
            decode,
            tokens,
            idle_ns,
            &[("gemv", gemv_launches, 100), ("norm", 4, 10)],
        ),
    ];
    kinds.sort_by_key(|kind| kind["kind"].to_string());
    let kernels = [
        kernel("load", 1, 50_000),
        kernel("gemm", 8, 1000),
        kernel("gemv", gemv_launches * tokens, 100),
        kernel("norm", 4 + 4 * tokens, 10),
    ];
    with(run_of(0, kernels), json!({"steps": kinds}))
}

#[test]
fn more_steps_of_the_same_cost_are_the_same() {
    for [old, new] in [[5, 30], [30, 5]] {
        let desk = Desk::of_steady_sides(&model(old, 8, 160), &model(new, 8, 160));
        let comparison = desk.json("compare old new --fail-any-above 5%");
        assert_eq!(comparison["per"], "step");
        let steps = &comparison["steps"];
        assert_eq!(
            column(steps, "clock"),
            json!(["wall", "device", "wall", "device"])
        );
        assert_eq!(column(steps, "change"), json!([0.0, 0.0, 0.0, 0.0]));
        assert_near(&comparison["overall"][0]["change"], 0.0);
        let table = desk.run("compare old new").stdout;
        assert!(table.starts_with("per step"), "{table}");
        assert_mentions(&table, &["step A, wall time", &format!("{old}->{new}")]);
    }
}

#[test]
fn a_step_that_waits_longer_fails_though_no_kernel_is_slower() {
    let desk = Desk::of_steady_sides(&model(30, 8, 160), &model(30, 8, 360));
    let steps = &desk.json("compare old new")["steps"];
    assert_eq!(
        column(steps, "verdict"),
        json!(["slower", "same", "same", "same"])
    );
    assert_near(&steps[0]["change"], 0.2);
    let outcome = desk.run("compare old new --fail-above 5%");
    assert_eq!(outcome.status, 1);
    assert_mentions(&outcome.stdout, &["Slower: step A in wall time"]);
}

#[test]
fn more_launches_in_a_step_fail_whatever_the_number_of_steps() {
    let desk = Desk::of_steady_sides(&model(30, 8, 160), &model(15, 16, 160));
    assert_eq!(desk.run("compare old new --fail-above 5%").status, 1);
    let chosen = desk.run("compare old new --fail-above 5% --filter gemv");
    assert_eq!(chosen.status, 3, "{}", chosen.stdout);
}

/// A run of `layers` launches of one kernel, which were cut into `count` steps or repeats.
fn layers(layers: u64, count: u64, is_repeat: bool) -> Value {
    let kind = kind("A", count, 0, &[("k", layers / count, 100)]);
    let steps = [with(kind, json!({"is_repeat": is_repeat}))];
    with(
        run_of(0, [kernel("k", layers, 100)]),
        json!({"steps": steps}),
    )
}

#[test]
fn more_repeats_may_be_more_layers_and_do_not_pass() {
    for (is_repeat, status) in [(false, 0), (true, 3)] {
        let desk = Desk::of_steady_sides(&layers(30, 30, is_repeat), &layers(60, 60, is_repeat));
        assert_eq!(desk.run("compare old new --fail-above 5%").status, status);
    }
}

#[test]
fn the_same_launches_cut_in_two_ways_are_compared_whole() {
    let desk = Desk::of_steady_sides(&layers(30, 30, false), &layers(30, 15, false));
    let comparison = desk.json("compare old new --fail-above 5%");
    assert_eq!(
        [&comparison["per"], &comparison["steps"]],
        [&json!("run"), &json!([])]
    );
}

#[test]
fn a_kind_that_only_one_side_has_does_not_pass() {
    let run = |name| {
        let steps = [kind("A", 10, 0, &[(name, 1, 100)])];
        with(run_of(0, [kernel(name, 10, 100)]), json!({"steps": steps}))
    };
    let desk = Desk::of_steady_sides(&run("a"), &run("b"));
    let steps = &desk.json("compare old new")["steps"];
    assert_eq!(
        column(steps, "verdict"),
        json!(["gone", "gone", "new", "new"])
    );
    assert_eq!(desk.run("compare old new --fail-above 5%").status, 3);
}

#[test]
fn a_file_keeps_its_steps_and_idle_time_and_a_merge_drops_them() {
    let idle = json!([{"device": "H200", "span_ns": 9, "idle_ns": 4, "late_ns": 3, "gaps": []}]);
    let desk = Desk::new();
    desk.save("f", &with(model(30, 8, 160), json!({"idle": idle})));
    let (alone, merged) = (desk.json("report f"), desk.json("report f f"));
    assert_eq!(column(&alone["steps"], "wall_ns"), json!([1000, 8140]));
    assert_eq!(alone["idle"][0]["late_ns"], 3);
    assert_eq!((merged.get("steps"), merged.get("idle")), (None, None));
}
