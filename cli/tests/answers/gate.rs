//! The gate passes only if it compared like with like, and could have seen the change.

use serde_json::{Value, json};

use crate::compare::repeated;
use crate::{
    Desk, RELEASED, assert_mentions, assert_near, id, kernel, on_host, region, run_of, shaped, with,
};

const GATE: &str = "compare old new --fail-above 5%";

/// The gate gives `status` and says each of `reasons`, on both of its outputs.
#[track_caller]
fn assert_gate(desk: &Desk, words: &str, status: i32, reasons: &[&str]) {
    let outcome = desk.run(words);
    assert_eq!(outcome.status, status, "{}", outcome.stdout);
    assert_mentions(&outcome.stdout, reasons);
    assert_mentions(&outcome.stderr, reasons);
}

fn overall(desk: &Desk) -> Value {
    desk.json("compare old new")["overall"][0].take()
}

#[test]
fn an_overall_slowdown_above_the_limit_fails() {
    let desk = repeated(&[1000, 1000], &[1100, 1100]);
    desk.save("nothing", &run_of(1, []));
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
        let outcome = desk.run(&format!("compare {words}"));
        assert_eq!(outcome.status, status, "{words}");
    }
}

#[test]
fn noise_that_could_hide_a_slowdown_does_not_pass() {
    let (calm, noisy) = ([990, 995, 1000, 1005, 1010], [800, 900, 1000, 1100, 1200]);
    assert_gate(&repeated(&calm, &calm), GATE, 0, &[]);
    let desk = repeated(&noisy, &noisy);
    assert_eq!(overall(&desk)["verdict"], "same");
    assert_gate(&desk, GATE, 3, &["Noise could hide", "Add runs"]);
    assert_gate(&desk, "compare old new --fail-above 40%", 0, &[]);
    assert_mentions(&desk.run("compare old new").stdout, &["Noise could hide"]);
    for factor in [90, 110] {
        let desk = repeated(&noisy, &noisy.map(|ns| ns * factor / 100));
        assert_eq!(overall(&desk)["verdict"], "unclear");
        assert_gate(&desk, GATE, 3, &["Noise could hide"]);
    }
    assert_gate(&repeated(&[1000], &[1000]), GATE, 3, &["One run a side"]);
}

#[test]
fn a_run_that_is_slower_still_does_not_save_the_others() {
    let old = [1000, 1010, 990, 1000, 1000];
    for last in [1500, 4000, 4_000_000] {
        let desk = repeated(&old, &[1500, 1500, 1510, 1490, last]);
        assert_gate(&desk, GATE, 1, &["Slower: device time (+50.0%"]);
    }
    let with_tail = |ns: u64| {
        let tail = json!({"total_ns": 9000 + ns, "self_ns": 9000 + ns, "max_ns": ns, "histogram": [[1000, 9], [ns, 1]]});
        run_of(1, [with(kernel("k", 10, 1000), tail)])
    };
    let new = [6000, 6000, 6100, 5900, 900_000];
    let desk = Desk::of_sides(
        [1000, 1010, 1020, 1000, 1000].map(with_tail),
        new.map(with_tail),
    );
    assert_gate(&desk, GATE, 1, &["Slower: device time (+50.0%"]);
    assert_gate(&repeated(&old[..3], &[1500, 1500, 4000]), GATE, 3, &[]);
}

#[test]
fn a_side_that_lost_its_launches_is_not_faster() {
    let run = |count: u64, frames| {
        let tally =
            json!({"launched": 1000, "recorded": count, "lost": {"capacity": 1000 - count}});
        with(run_of(frames, [kernel("k", count, 100)]), tally)
    };
    for frames in [0, 10] {
        for [old, new] in [[1000, 5], [5, 1000], [500, 500]] {
            let desk = Desk::of_steady_sides(&run(old, frames), &run(new, frames));
            assert_eq!(overall(&desk)["verdict"], "unclear");
            assert_gate(&desk, GATE, 3, &["launches were lost in"]);
        }
        let desk = Desk::of_steady_sides(&run(1000, frames), &run(999, frames));
        assert_gate(&desk, GATE, 0, &[]);
    }
}

#[test]
fn a_filter_that_only_one_side_was_recorded_with_does_not_pass() {
    let whole = run_of(10, [kernel("a", 10, 100), kernel("b", 10, 100)]);
    let chosen = with(
        run_of(10, [kernel("a", 10, 100)]),
        json!({"launched": 10, "filtered": 10}),
    );
    let desk = Desk::of_steady_sides(&whole, &chosen);
    assert_gate(&desk, GATE, 3, &["with the same options"]);
    assert_gate(&Desk::of_steady_sides(&chosen, &chosen), GATE, 0, &[]);
}

#[test]
fn a_killed_side_can_be_compared_only_by_its_frames() {
    let killed = |run| with(run, json!({"complete": false}));
    let [whole, part] = [1000, 30].map(|count| run_of(0, [kernel("k", count, 100)]));
    let desk = Desk::of_steady_sides(&whole, &killed(part));
    assert_eq!(overall(&desk)["verdict"], "unclear");
    assert_gate(&desk, GATE, 3, &["Let the program end"]);

    let whole = run_of(100, [kernel("k", 1000, 100)]);
    for (ns, status) in [(100, 0), (120, 1)] {
        let desk = Desk::of_steady_sides(&whole, &killed(run_of(3, [kernel("k", 30, ns)])));
        assert_gate(&desk, GATE, status, &[]);
    }
}

#[test]
fn work_that_moves_to_the_other_clock_does_not_pass() {
    let old = run_of(0, [kernel("matmul", 1000, 1_000_000)]);
    let new = run_of(0, [on_host(kernel("matmul", 1000, 50_000_000))]);
    let desk = Desk::of_steady_sides(&old, &new);
    assert_gate(&desk, GATE, 3, &["only the new side has host time"]);
    let partly = run_of(
        0,
        [kernel("matmul", 10, 100), on_host(kernel("rest", 1, 9999))],
    );
    assert_gate(
        &Desk::of_steady_sides(&old, &partly),
        GATE,
        3,
        &["fell back"],
    );
    let desk = Desk::of_sides(
        vec![old.clone(); 5],
        [&old, &old, &old, &old, &new].map(Value::clone),
    );
    assert_gate(&desk, GATE, 3, &["Only some runs have device time"]);
}

#[test]
fn runs_of_a_fixed_length_are_compared_at_the_old_counts() {
    let run = |count, ns: u64, wall_ns: u64| {
        let kernels = [
            kernel("a", 2 * count, ns),
            kernel("b", count, 3 * ns),
            kernel("load", 1, 0),
        ];
        with(run_of(0, kernels), json!({"wall_ns": wall_ns}))
    };
    let old = run(1000, 100, 600_000);
    let desk = Desk::of_steady_sides(&old, &run(500, 200, 601_000));
    assert_near(&overall(&desk)["change"], 1.0);
    assert_gate(&desk, GATE, 1, &["+100.0%"]);
    // Less work, or quicker kernels in the same time, may hide launches that were added.
    for new in [run(500, 100, 300_000), run(2000, 52, 601_000)] {
        let desk = Desk::of_steady_sides(&old, &new);
        assert_eq!(overall(&desk)["verdict"], "unclear");
        assert_gate(&desk, GATE, 3, &["times as many launches", "as a frame"]);
    }
}

#[test]
fn doubled_launches_are_slower() {
    for frames in [0, 10] {
        let run = |count: u64| {
            with(
                run_of(frames, [kernel("k", count, 100)]),
                json!({"wall_ns": 200 * count}),
            )
        };
        let desk = Desk::of_steady_sides(&run(100), &run(200));
        assert_gate(&desk, GATE, 1, &["+100.0%"]);
    }
}

#[test]
fn a_slower_region_fails_whether_or_not_it_has_visits() {
    let run = |visits, ns: u64| {
        let launches = json!([{"name": "k", "id": id("k"), "clock": "device", "count": 20, "total_ns": 20 * ns}]);
        let label = with(
            region(&["q"], visits, 5, 20 * ns),
            json!({"kernels": launches}),
        );
        with(
            run_of(0, [kernel("k", 20, ns)]),
            json!({"regions": [label]}),
        )
    };
    let words = format!("{GATE} --by region --filter q");
    for [old, new] in [[0, 0], [0, 10], [10, 10]] {
        let desk = Desk::of_steady_sides(&run(old, 100), &run(new, 1000));
        assert_gate(&desk, &words, 1, &["+900.0%"]);
        let rows = &desk.json("compare old new --by region")["kernels"];
        assert_eq!(rows[0]["verdict"], "slower");
        let desk = Desk::of_steady_sides(&run(old, 100), &run(new, 100));
        assert_gate(&desk, &words, 0, &[]);
    }
    let stored = std::fs::read(format!("{RELEASED}/e35b5d2/recorded.json")).unwrap();
    let stored: Value = serde_json::from_slice(&stored).unwrap();
    let rows =
        &Desk::of_steady_sides(&stored, &stored).json("compare old new --by region")["kernels"];
    // Its first launch, which compiled the shader, took 95% of the region's time.
    assert_eq!(
        (&rows[0]["name"], &rows[0]["verdict"]),
        (&json!("ADD bias"), &json!("same"))
    );
    assert_near(&rows[0]["old_ns"], 20.0 * 93_696.0);
}

#[test]
fn any_row_with_a_hundredth_of_the_time_can_fail_the_gate() {
    const ANY: &str = "compare old new --fail-any-above 5%";
    let run = |gelu_ns, tiny_ns| {
        let kernels = [("matmul", 9000), ("gelu", gelu_ns), ("tiny", tiny_ns)];
        run_of(1, kernels.map(|(name, ns)| kernel(name, 1, ns)))
    };
    let desk = Desk::of_steady_sides(&run(1000, 10), &run(1090, 10));
    assert_gate(&desk, GATE, 0, &[]);
    assert_gate(&desk, ANY, 1, &["gelu in device time (+9.0%"]);
    assert_gate(&desk, &format!("{GATE} --fail-any-above 10%"), 0, &[]);
    assert_gate(
        &Desk::of_steady_sides(&run(1000, 10), &run(1000, 30)),
        ANY,
        0,
        &[],
    );
    assert_gate(
        &Desk::of_steady_sides(&run(1000, 10), &run(1000, 200)),
        ANY,
        1,
        &["tiny"],
    );

    let noisy = [800, 900, 1000, 1100, 1200].map(|ns| run(ns, 10));
    let desk = Desk::of_sides(noisy.clone(), noisy);
    assert_gate(&desk, GATE, 0, &[]);
    assert_gate(&desk, ANY, 3, &["hide a slowdown of gelu"]);

    let [old, new] = ["8", "16"].map(|shape| run_of(1, [shaped("k", &[(shape, 1, 100)])]));
    let desk = Desk::of_steady_sides(&old, &new);
    assert_gate(&desk, ANY, 3, &["too little in common"]);
    assert_gate(&desk, &format!("{ANY} --group k=k"), 0, &[]);
}

#[test]
fn another_device_does_not_pass_and_another_driver_gets_a_note() {
    let run = |name, driver, ns| {
        let devices = json!({"devices": [{"name": name, "driver": driver}]});
        with(run_of(1, [kernel("k", 1, ns)]), devices)
    };
    let desk = Desk::of_steady_sides(&run("A100", "1", 100), &run("H200", "1", 50));
    assert_eq!(overall(&desk)["verdict"], "faster");
    assert_mentions(&desk.run("compare old new").stdout, &["The devices differ"]);
    assert_gate(&desk, GATE, 3, &["A100 against H200"]);
    let outcome = Desk::of_steady_sides(&run("A100", "1", 100), &run("A100", "2", 100)).run(GATE);
    assert_eq!(outcome.status, 0);
    assert_mentions(&outcome.stdout, &["The drivers differ"]);
}

#[test]
fn a_slow_first_launch_does_not_make_a_shorter_run_slower() {
    let run = |frames: u64| {
        let (first_ns, ns) = (50_000, 1_000);
        let total_ns = first_ns + (frames - 1) * ns;
        let warmed = json!({
            "total_ns": total_ns, "self_ns": total_ns, "max_ns": first_ns,
            "histogram": [[ns, frames - 1], [first_ns, 1]],
        });
        let inside = json!({"kernels": [{"name": "k", "clock": "device", "count": frames, "total_ns": total_ns}]});
        let regions = [with(region(&["token"], frames, 10, total_ns), inside)];
        with(
            run_of(frames, [with(kernel("k", frames, ns), warmed)]),
            json!({"regions": regions}),
        )
    };
    let desk = Desk::of_steady_sides(&run(300), &run(100));
    for view in ["kernel", "region"] {
        let outcome = desk.run(&format!("compare old new --fail-any-above 5% --by {view}"));
        assert_eq!(outcome.status, 0, "{}", outcome.stdout);
    }
}
