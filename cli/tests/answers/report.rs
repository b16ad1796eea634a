//! The views of `report`, its filter and its formats.

use serde_json::{Value, json};

use crate::{Desk, assert_mentions, column, id, kernel, region, run_of, shaped, with};

/// A desk with the file `f`.
fn model() -> Desk {
    let tagged = |kernel, tag| with(kernel, json!({"tag": tag}));
    let kernels = [
        tagged(
            shaped("qkv", &[("8x384", 2, 200), ("2x384", 2, 50)]),
            "MatMul",
        ),
        tagged(kernel("softmax", 3, 100), "Softmax"),
        tagged(shaped("up", &[("8x384", 1, 150)]), "MatMul"),
        kernel("copy", 1, 50),
    ];
    let launches =
        json!([{"name": "qkv", "id": id("qkv"), "clock": "device", "count": 4, "total_ns": 500}]);
    let more = json!({
        "program": "model", "recorded": 9,
        "regions": [
            region(&["run"], 1, 2000, 1000),
            with(region(&["run", "layer 0"], 2, 400, 500), json!({"kernels": launches})),
        ],
        "queues": [{"name": "queue 0", "busy_ns": 1000, "span_ns": 4000}],
        "memory": [{"name": "device 0", "bytes": 1 << 20, "peak_bytes": 3 << 20}],
    });
    let desk = Desk::new();
    desk.save("f", &with(run_of(1, kernels), more));
    desk
}

/// The name, shape, clock, count and total of each row of the CSV.
fn rows(desk: &Desk, words: &str) -> Vec<String> {
    let csv = desk.run(&format!("report f --format csv {words}")).stdout;
    let start = |line: &str| Vec::from_iter(line.split(',').take(5)).join(",");
    csv.lines().skip(1).map(start).collect()
}

#[test]
fn with_no_arguments_it_shows_everything_and_each_row_is_one_line() {
    let expected = "\
model: 9 launches in 1 frame

kernel (device time)  count  total  share   mean    min    p50    p99    max
qkv                       4  500ns  50.0%  125ns  125ns  125ns  125ns  125ns
qkv [8x384]               2  400ns  40.0%  200ns  200ns  200ns  200ns  200ns
qkv [2x384]               2  100ns  10.0%   50ns   50ns   50ns   50ns   50ns
softmax                   3  300ns  30.0%  100ns  100ns  100ns  100ns  100ns
(2 more)                  2  200ns  20.0%      -      -      -      -      -

region (share of device time)  count   total  device   share    mean     min     p50     p99     max
run                                1  2.00us  1.00us  100.0%  2.00us  2.00us  2.00us  2.00us  2.00us
run/layer 0                        2   800ns   500ns   50.0%   400ns   400ns   400ns   400ns   400ns

queue      busy    span  share
queue 0  1.00us  4.00us  25.0%

memory     MiB  peak MiB
device 0  1.00      3.00

kernel   source
qkv      k.c:1
softmax  k.c:1
";
    assert_eq!(model().run("report f --top 2").stdout, expected);
}

#[test]
fn regions_of_device_work_have_shares_that_add_up_even_without_visits() {
    let regions = [
        region(&["replay"], 2, 10, 800),
        region(&["replay", "layer"], 0, 0, 600),
    ];
    let run = with(
        run_of(0, [kernel("k", 10, 100)]),
        json!({"regions": regions}),
    );
    let expected = "\
region (share of device time)  count  total  device  share  mean   min   p50   p99   max
replay                             2   20ns   800ns  80.0%  10ns  10ns  10ns  10ns  10ns
replay/layer                       -      -   600ns  60.0%     -     -     -     -     -
(no region)                        -      -   200ns  20.0%     -     -     -     -     -
";
    let desk = Desk::new();
    desk.save("f", &run);
    for words in ["report f", "report f --by region"] {
        assert_mentions(&desk.run(words).stdout, &[expected]);
    }
}

#[test]
fn each_view_groups_the_same_launches() {
    let desk = model();
    assert_eq!(
        rows(&desk, "--by tag"),
        [
            "MatMul,,device,5,650",
            "Softmax,,device,3,300",
            "(untagged),,device,1,50"
        ]
    );
    assert_eq!(
        rows(&desk, "--by shape --top 3"),
        [
            "qkv,8x384,device,2,400",
            "softmax,none,device,3,300",
            "up,8x384,device,1,150"
        ]
    );
    assert_eq!(
        rows(&desk, "--by region --filter layer*"),
        ["run/layer 0,,host,2,800", "run/layer 0,,device,2,500"]
    );
    assert_eq!(
        rows(&desk, "--by tag --filter matmul"),
        ["MatMul,,device,5,650"]
    );
    assert_mentions(
        &desk.run("report f --by region").stdout,
        &["run/layer 0: qkv"],
    );
}

#[test]
fn a_group_sums_its_kernels_under_one_row_in_every_view() {
    let desk = model();
    assert_eq!(
        rows(&desk, "--group linear=qkv,u* --group rest=*,!copy"),
        [
            "linear,,device,5,650",
            "rest,,device,3,300",
            "copy,,device,1,50"
        ]
    );
    assert_eq!(
        rows(&desk, "--group linear=qkv,up --by shape --filter linear"),
        ["linear,8x384,device,3,550", "linear,2x384,device,2,100"]
    );
    assert_eq!(
        rows(&desk, "--group softmax=copy --top 2"),
        ["qkv,,device,4,500", "softmax,,device,4,350"]
    );
    let regions = desk.run("report f --by region --group linear=qkv,up");
    assert_mentions(&regions.stdout, &["run/layer 0: linear"]);
    let linear = &desk.json("report f --group linear=qkv,up")["kernels"][0];
    assert_eq!([&linear["share"], &linear["p50_ns"]], [0.65, 150.0]);

    let mistyped = desk.run("report f --group linear=qvk");
    assert_mentions(&mistyped.stderr, &["`qvk` matches no kernel"]);
    for group in ["qkv", "=qkv", "linear="] {
        assert_eq!(desk.run(&format!("report f --group {group}")).status, 2);
    }
}

#[test]
fn the_label_the_date_and_the_devices_stand_at_the_top_and_survive_a_merge() {
    let rank = |date| {
        let devices = json!([{"name": "H200", "driver": "580.1"}]);
        let about = json!({"label": "fp8\u{1b}[2J", "date": date, "devices": devices});
        with(run_of(0, [kernel("k", 1, 10)]), about)
    };
    let desk = Desk::new();
    desk.save("a", &rank("2026-03-02T10:00:01Z"));
    desk.save("b", &rank("2026-03-02T10:00:00Z"));
    let expected = r#""fp8\u{1b}[2J", 2026-03-02T10:00:00Z, on H200 (580.1)"#;
    assert_eq!(desk.run("report a b").stdout.lines().nth(2), Some(expected));
    let comparison = desk.run("compare b a").stdout;
    assert!(comparison.starts_with(&format!("old: {expected}\n")));
}

#[test]
fn a_filter_has_the_profilers_rules_and_leaves_shares_alone() {
    let names = [
        "gemm<float, 128>",
        "f(a, b)",
        "Relu",
        "relu_f16",
        "a<b",
        "main (m)",
        "x[0]",
    ];
    let desk = Desk::new();
    desk.save("f", &run_of(0, names.map(|name| kernel(name, 1, 10))));
    let chosen = |filter| {
        let outcome = desk.run_with("report f --format json --filter", &[filter]);
        let kernels = serde_json::from_str::<Value>(&outcome.stdout).unwrap()["kernels"].take();
        assert_eq!(kernels[0]["share"], 1.0 / 7.0);
        column(&kernels, "name")
    };
    assert_eq!(chosen("gemm<float, *>, f(a, b)"), json!(names[..2]));
    assert_eq!(chosen("a<b,relu*, !*_f16"), json!(["Relu", "a<b"]));
    assert_eq!(chosen("main,x[0]"), json!(names[5..]));
    for (filter, status, cause) in [
        ("gemm", 1, "chose no kernel"),
        ("a,,b", 2, "empty"),
        ("[", 2, "no glob"),
    ] {
        let outcome = desk.run_with("report f --filter", &[filter]);
        assert_eq!(outcome.status, status);
        assert_mentions(&outcome.stderr, &[cause]);
    }
}

#[test]
fn ranks_merge_by_id_and_their_regions_stay_a_tree() {
    let named = |name, id, ns| with(kernel(name, 1, ns), json!({"id": id}));
    let rank = |kernels, paths: &[&[&str]]| {
        let regions: Value = paths.iter().map(|path| region(path, 1, 10, 5)).collect();
        with(run_of(2, kernels), json!({"regions": regions}))
    };
    let first = [named("k", "aaaaaaaa00000000", 40), named("main", "b", 10)];
    let second = [
        named("k", "cccccccc00000000", 30),
        named("main (m)", "b", 10),
    ];
    let desk = Desk::new();
    desk.save("ranks/0.json", &rank(first, &[&["a"], &["b"]]));
    desk.save("ranks/1.json", &rank(second, &[&["a"], &["a", "x"]]));
    let merged = desk.json("report ranks");
    let (kernels, regions) = (&merged["kernels"], &merged["regions"]);
    assert_eq!(
        column(kernels, "name"),
        json!(["k (#aaaaaaaa)", "k (#cccccccc)", "main"])
    );
    assert_eq!(column(kernels, "count"), json!([1, 1, 2]));
    assert_eq!(column(regions, "path"), json!([["a"], ["a", "x"], ["b"]]));
    assert_eq!(column(regions, "device_ns"), json!([10, 5, 5]));
    assert_eq!(merged["frames"], 4);
    assert_eq!(desk.save("all", &merged).json("report all"), merged);
}

#[test]
fn names_stay_text_in_every_format() {
    let names = ["=SUM(A1)", "a|b <i>*c*</i> _d_e", "x,\"y\"\n\u{1b}[2J"];
    let desk = Desk::new();
    desk.save("f", &run_of(0, names.map(|name| kernel(name, 1, 10))));
    let csv = desk.run("report f --format csv").stdout;
    assert_mentions(&csv, &["\n'=SUM(A1),", r#""x,""y""\n\u{1b}[2J","#]);
    for command in ["report f", "compare f f"] {
        let markdown = desk.run(&format!("{command} --format markdown")).stdout;
        assert_mentions(&markdown, &[r"| a\|b &lt;i&gt;\*c\*&lt;/i&gt; \_d_e |"]);
        assert_mentions(&desk.run(command).stdout, &[r#"x,"y"\n\u{1b}[2J"#]);
    }
    assert_eq!(
        column(&desk.json("report f")["kernels"], "name"),
        json!(names)
    );
}

#[test]
fn a_terminal_gets_the_top_rows_within_its_width_and_a_pipe_gets_every_row_whole() {
    let name = |at| format!("/encoder/layer.{at}/attention/{}/MatMul", "self".repeat(30));
    let kernels = (1..=184).map(|at| kernel(&name(at), 1, 1000 * at));
    let desk = Desk::new();
    desk.save("f", &run_of(1, kernels));
    for words in ["report f", "report f --by shape", "compare f f"] {
        for columns in [60, 80, 132] {
            let screen = desk.on_terminal(columns, words);
            assert_mentions(&screen, &["(164 more)"]);
            let widths = screen.lines().map(|line| line.chars().count());
            let widest = widths.max().unwrap();
            assert!((columns - 8..=columns).contains(&widest), "{screen}");
        }
        let piped = desk.run(words).stdout;
        assert!((1..=184).all(|at| piped.contains(&format!("\n{} ", name(at)))));
    }
    assert_mentions(&desk.on_terminal(80, "report f"), &["▏", "█"]);
}

#[test]
fn a_long_tree_keeps_its_slowest_branches_even_under_a_region_that_is_still_open() {
    let regions = [
        region(&["open"], 0, 0, 0),
        region(&["open", "a"], 1, 100, 0),
        region(&["open", "a", "x"], 1, 90, 0),
        region(&["open", "b"], 1, 900, 0),
        region(&["open", "b", "y"], 1, 50, 0),
        region(&["open", "b", "z"], 1, 800, 0),
    ];
    let desk = Desk::new();
    desk.save("f", &with(run_of(0, []), json!({"regions": regions})));
    let expected = "\
region (host time)  count  total  share   mean    min    p50    p99    max
open                    -      -   0.0%      -      -      -      -      -
open/b                  1  900ns  90.0%  900ns  900ns  900ns  900ns  900ns
open/b/z                1  800ns  80.0%  800ns  800ns  800ns  800ns  800ns
(3 more)                2  150ns  15.0%      -      -      -      -      -
";
    assert_mentions(
        &desk.run("report f --by region --top 3").stdout,
        &[expected],
    );
}
