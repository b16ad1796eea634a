//! Steps are found from the order of kernels, and shown by kernel and by position.

use serde_json::{Value, json};

use crate::made_up::{Program, traced};
use crate::{Desk, assert_mentions, column, kernel, run_of};

/// Each kind's count and launches.
fn kinds(desk: &Desk, flags: &str) -> Value {
    let report = desk.json(format!("report trace.json {flags}").trim_end());
    let kinds = report["steps"].as_array().into_iter().flatten();
    kinds
        .map(|it| json!([it["count"], it["launches"]]))
        .collect()
}

#[test]
fn tokens_fall_apart_from_the_prefill_and_begin_where_the_host_waits() {
    let desk = traced(|program| program.request(12));
    let steps = &desk.json("report trace.json")["steps"];
    for (key, expected) in [
        ("kind", json!(["A", "B"])),
        ("count", json!([12, 1])),
        ("launches", json!([22, 22])),
        ("wall_ns", json!([710_000, 4_670_000])),
        ("busy_ns", json!([610_000, 4_570_000])),
        ("cut", json!(["begins at embed", "begins at embed"])),
    ] {
        assert_eq!(column(steps, key), expected, "{key}");
    }
    let table = desk.run("report trace.json").stdout;
    assert_mentions(&table, &["A step begins at embed.", "710us", "14.1%"]);
}

#[test]
fn a_recording_that_begins_in_the_middle_of_a_token_is_still_cut_at_the_wait() {
    let desk = traced(|program| (0..9).for_each(|_| program.token("matvec", 1)));
    assert_eq!(kinds(&desk, "--from 0.0003"), json!([[8, 22], [1, 10]]));
}

#[test]
fn jitter_and_streams_that_race_change_no_kind() {
    let desk = traced(|program| {
        for token in 0..40 {
            program.launch("embed", 20 + token % 7);
            program.wait();
            // Each of these starts first in some tokens.
            program.launch_on(1, "wait", 10 + token * 7 % 30);
            program.launch_on(2, "wait", 25);
            program.launch_on(1, "left", 10);
            program.launch_on(2, "right", 10);
            program.wait();
            program.launch("logits", 40);
            program.wait();
            program.now += 200 + token * 13 % 50;
        }
    });
    assert_eq!(kinds(&desk, ""), json!([[40, 6]]));
    let positions = desk
        .run("report trace.json --by position --format csv")
        .stdout;
    assert_mentions(
        &positions,
        &["A,1,embed,", "left,8x1x1,1,10000,", "A,6,logits,"],
    );
}

#[test]
fn a_kernel_that_changes_as_the_context_grows_makes_further_kinds() {
    let desk = traced(|program| {
        for (product, tokens) in [("short", 7), ("medium", 6), ("long", 5)] {
            (0..tokens).for_each(|_| program.token(product, 1));
        }
    });
    assert_eq!(kinds(&desk, ""), json!([[7, 22], [6, 22], [5, 22]]));
}

#[test]
fn one_pass_shows_its_layers_as_repeats() {
    let desk = traced(|program| program.pass("matvec", 1));
    assert_eq!(kinds(&desk, ""), json!([[4, 5]]));
    let table = desk.run("report trace.json").stdout;
    assert_mentions(&table, &["A repeat begins at norm.", "may be a layer"]);
}

#[test]
fn a_run_without_a_cycle_says_so() {
    let desk = traced(|program| {
        (0..40).for_each(|at| program.launch(&format!("kernel {at}"), 10));
        (0..5).for_each(|_| program.launch("again", 10));
    });
    assert_eq!(kinds(&desk, ""), json!([]));
    for view in ["", " --by step", " --by position"] {
        let outcome = desk.run(&format!("report trace.json{view}"));
        assert_mentions(&outcome.stdout, &["There are no steps: no cycle"]);
    }
}

/// The host runs far ahead, so every kernel starts after the frame of its call has ended.
fn profiler_steps(program: &mut Program) {
    for step in 0..3 {
        program.annotate(&format!("ProfilerStep#{step}"), |program| {
            (0..2).for_each(|_| program.annotate("half", |program| program.pass("matvec", 1)));
        });
    }
}

#[test]
fn frames_win_over_the_cycle_and_own_the_kernels_that_they_launched() {
    let desk = traced(profiler_steps);
    assert_eq!(kinds(&desk, ""), json!([[3, 44]]));
    let report = desk.json("report trace.json");
    assert_eq!(report["frames"], 3);
    assert_eq!(column(&report["regions"], "path"), json!([["half"]]));
    assert_mentions(
        &desk.run("report trace.json").stdout,
        &["cut by the program's frames"],
    );
}

#[test]
fn step_at_names_a_kernel_or_a_region_and_wins_over_frames() {
    let desk = traced(profiler_steps);
    assert_eq!(kinds(&desk, "--step-at EMB*"), json!([[6, 22]]));
    assert_eq!(kinds(&desk, "--step-at half"), json!([[6, 22]]));
    let outcome = desk.run("report trace.json --step-at nothing");
    assert_mentions(&outcome.stdout, &["`nothing` matches no kernel"]);
}

#[test]
fn by_step_gives_each_kernels_part_of_one_token() {
    let desk = traced(|program| program.request(12));
    let csv = desk
        .run("report trace.json --by step --format csv --group small=norm,attend")
        .stdout;
    let rows = Vec::from_iter(
        csv.lines()
            .skip(1)
            .take(2)
            .map(|row| row.rsplit_once(',').unwrap().0),
    );
    assert_eq!(rows, ["A,,matvec,,12,30000,440000", "A,,small,,8,,100000"]);
    let table = desk.run("report trace.json --by step").stdout;
    assert_mentions(&table, &["kernel in step A", "kernel in step B", "440us"]);
}

#[test]
fn by_position_folds_the_layers_and_tells_products_of_one_grid_apart() {
    let desk = traced(|program| program.request(12));
    // The positions are in the statistics that come from the trace, too.
    desk.save("stats.json", &desk.json("report trace.json"));
    for file in ["trace.json", "stats.json"] {
        let csv = desk
            .run(&format!("report {file} --by position --format csv"))
            .stdout;
        let rows = csv.lines().filter_map(|row| row.strip_prefix("A,"));
        let expected = [
            "1,embed,8x1x1,1,20000,20000",
            "2,norm,8x1x1,4,10000,40000",
            "3,matvec,8x1x1,4,20000,80000",
            "4,matvec,8x1x1,4,30000,120000",
            "5,attend,8x1x1,4,15000,60000",
            "6,matvec,8x1x1,4,60000,240000",
            "22,logits,8x1x1,1,40000,40000",
        ];
        assert_eq!(
            Vec::from_iter(rows.map(|row| row.rsplit_once(',').unwrap().0)),
            expected
        );
    }
    assert_mentions(
        &desk.run("report stats.json --by position").stdout,
        &["4 × 5 launches"],
    );
}

#[test]
fn a_view_of_steps_says_what_it_needs() {
    let desk = traced(|program| program.request(4));
    desk.save("totals.json", &run_of(0, [kernel("k", 1, 1)]));
    for (words, remedy) in [
        ("report totals.json --by step", "needs a trace"),
        ("report totals.json --from 1", "--from needs a trace"),
        (
            "report trace.json trace.json --by position",
            "give one file",
        ),
        ("compare trace.json trace.json --by step", "only `report`"),
    ] {
        let outcome = desk.run(words);
        assert_ne!(outcome.status, 0, "{words}");
        assert_mentions(&outcome.stderr, &[remedy]);
    }
}

#[test]
fn compare_reads_traces_and_leads_with_the_cost_of_a_token() {
    let desk = Desk::new();
    for (file, tokens, scale) in [("old.json", 5, 1), ("new.json", 15, 2)] {
        let mut program = Program::default();
        (0..tokens).for_each(|_| program.token("matvec", scale));
        desk.write(file, program.trace());
    }
    let steps = &desk.json("compare old.json new.json")["steps"];
    crate::assert_near(&steps[0]["change"], 440.0 / 710.0);
}
