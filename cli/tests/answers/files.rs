//! Files of earlier releases open whole, and one that cannot be read gets an error that says why.

use serde_json::{Value, json};

use crate::{Desk, RELEASED, assert_mentions, column, kernel, released, run_of, with};

#[test]
fn a_released_file_keeps_every_value() {
    let desk = Desk::new();
    let written = desk.write("old.json", released()).json("report old.json");
    let Value::Object(mut original) = serde_json::from_slice(&released()).unwrap() else {
        panic!("the fixture is an object")
    };
    let kernels = original.remove("kernels").unwrap();
    for (key, value) in original {
        assert_eq!(written[&key], value, "{key}");
    }
    assert_eq!(
        column(&written["kernels"], "name"),
        column(&kernels, "name")
    );
    for (at, row) in kernels.as_array().unwrap().iter().enumerate() {
        for (key, value) in row.as_object().unwrap() {
            assert_eq!(&written["kernels"][at][key], value, "{key}");
        }
    }
    let table = desk.run("report old.json").stdout;
    assert_mentions(&table, &["kernels.c:3", "399us", "1 to launch_failed"]);
    let overall = &desk.json("compare old.json old.json")["overall"];
    assert_eq!(column(overall, "change"), json!([0.0, 0.0]));
}

/// Every value of `stored` must be in `written`. Where `stored` has `null`, it may have learnt one.
fn assert_keeps(written: &Value, stored: &Value, place: &str) {
    match stored {
        Value::Object(members) => (members.iter())
            .for_each(|(key, value)| assert_keeps(&written[key], value, &format!("{place}/{key}"))),
        Value::Array(items) => {
            assert_eq!(written.as_array().unwrap().len(), items.len(), "{place}");
            for (at, item) in items.iter().enumerate() {
                assert_keeps(&written[at], item, &format!("{place}/{at}"));
            }
        }
        Value::Number(number) => assert_eq!(written.as_f64(), number.as_f64(), "{place}"),
        Value::Null => {}
        _ => assert_eq!(written, stored, "{place}"),
    }
}

/// Only the suffix of a namesake in a merged file changes, to the one that the library writes.
#[test]
fn the_files_of_e35b5d2_keep_every_value_and_their_tables() {
    let read = |name: &str| std::fs::read(format!("{RELEASED}/e35b5d2/{name}")).unwrap();
    let desk = Desk::new();
    for name in ["statistics.json", "recorded.json", "merged.json"] {
        let written = desk.write(name, read(name)).json(&format!("report {name}"));
        let stored = String::from_utf8(read(name)).unwrap();
        let stored = ["47ca630f", "b5c37614"].iter().fold(stored, |text, id| {
            text.replace(&format!("matmul #{id}"), &format!("matmul (#{id})"))
        });
        let stored = serde_json::from_str(&stored).unwrap();
        assert_keeps(&written, &stored, name);
    }
    let tables = String::from_utf8(read("report.txt")).unwrap();
    assert_eq!(desk.run("report statistics.json").stdout, tables);

    let module = format!("{RELEASED}/../small-vulkan-g2.vmfb");
    desk.write("small-vulkan-g2.vmfb", std::fs::read(module).unwrap());
    let listed = desk.run("inspect --json small-vulkan-g2.vmfb").stdout;
    let stored = serde_json::from_slice(&read("inspect.json")).unwrap();
    assert_keeps(&serde_json::from_str(&listed).unwrap(), &stored, "inspect");
}

#[test]
fn released_files_merge_with_each_other_and_with_later_ones_but_invent_no_percentiles() {
    let later = with(kernel("matmul", 6, 500_000), json!({"file": "kernels.c"}));
    let desk = Desk::new();
    desk.write("old.json", released());
    desk.save("new.json", &run_of(0, [later]));
    let merged = desk.json("report old.json old.json new.json --filter matmul");
    let expected = json!({
        "count": 14, "total_ns": 5_000_000, "min_ns": 100_000, "max_ns": 500_000,
        "p50_ns": null, "gflops_per_second": 8.0,
    });
    assert_eq!(column(&merged["kernels"], "name"), json!(["matmul"]));
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&merged["kernels"][0][key], value, "{key}");
    }
    assert_eq!(merged["lost"]["launch_failed"], 2);
}

#[test]
fn a_file_that_windows_saved_again_reads_the_same() {
    let text = String::from_utf8(released()).unwrap();
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let desk = Desk::new();
    desk.write("plain", released());
    desk.write("utf8", &text).write("utf16", utf16);
    assert_eq!(desk.json("report utf8"), desk.json("report plain"));
    assert_eq!(desk.json("report utf16"), desk.json("report plain"));
}

#[test]
fn each_bad_file_is_named_with_its_cause() {
    let desk = Desk::new();
    desk.write("good", released())
        .write("empty", "")
        .write("cut", &released()[..900])
        .write("prom", "# HELP kernelscope_complete")
        .write("garbled", r#"{"version": 1, oops}"#)
        .write("folder/notes.txt", "")
        .save("retyped", &with(run_of(0, []), json!({"version": "1"})))
        .write(
            "verdict",
            desk.run("compare good good --format json").stdout,
        )
        .save("package", &json!({"version": "1.0.0"}))
        .save("later", &with(run_of(0, []), json!({"version": 2})))
        .save("reshaped", &json!({"kernels": {"a": 1}, "version": 3}))
        .save(
            "damaged",
            &run_of(0, [with(kernel("k", 1, 1), json!({"count": -1}))]),
        );
    for (file, cause) in [
        ("missing", "No such file"),
        ("empty", "it is empty"),
        ("cut", "cut short"),
        ("prom", "not a statistics file"),
        ("package", "not a statistics file"),
        ("verdict", "not a statistics file"),
        ("retyped", "damaged: invalid type: string"),
        ("/dev/zero", "not a statistics file"),
        ("garbled", "not valid JSON"),
        ("folder", "no .json file"),
        ("later", "version 2, from a later kernelscope"),
        ("reshaped", "version 3, from a later kernelscope"),
        ("damaged", "damaged"),
    ] {
        for (command, status) in [("report", 1), ("compare", 2)] {
            let outcome = desk.run(&format!("{command} good {file}"));
            assert_eq!((outcome.status, &*outcome.stdout), (status, ""), "{file}");
            assert_mentions(&outcome.stderr, &[file, cause]);
        }
    }
}

#[test]
fn figures_that_contradict_each_other_crash_nothing() {
    let absurd = json!({
        "count": u64::MAX, "total_ns": u64::MAX, "min_ns": 9, "max_ns": 1, "flops": 1e308,
        "flops_ns": 1, "histogram": [[u64::MAX, u64::MAX], [0, u64::MAX], [7, 0]],
    });
    let kernels = [
        with(kernel("a", 1, 1), absurd),
        kernel("b", 0, 0),
        kernel("c", 5, 0),
    ];
    let regions =
        json!({"regions": [crate::region(&[], 0, 0, 1), crate::region(&["x", "y"], 0, 0, 0)]});
    let desk = Desk::new();
    desk.save("f", &with(run_of(u64::MAX, kernels), regions));
    for by in ["kernel", "shape", "region", "tag"] {
        for command in ["report f f", "report f f --format csv", "compare f f"] {
            let outcome = desk.run(&format!("{command} --by {by}"));
            assert_eq!(
                (outcome.status, &*outcome.stderr),
                (0, ""),
                "{command} {by}"
            );
        }
    }
}

#[test]
fn an_incomplete_snapshot_is_marked_in_every_format() {
    let run = run_of(1, [kernel("k", 1, 1)]);
    let desk = Desk::new();
    desk.save("done", &run);
    desk.save("live", &with(run, json!({"complete": false})));
    for words in ["report done live", "compare done live"] {
        assert_mentions(&desk.run(words).stdout, &["Incomplete"]);
    }
    assert_mentions(
        &desk.run("report live --format csv").stderr,
        &["Incomplete"],
    );
    assert_eq!(desk.json("report done live")["complete"], false);
    assert!(!desk.run("report done").stdout.contains("Incomplete"));
}

#[test]
fn many_incomplete_files_get_one_note() {
    let run = with(run_of(1, [kernel("k", 1, 1)]), json!({"complete": false}));
    let table = Desk::of_steady_sides(&run, &run)
        .run("compare old new")
        .stdout;
    assert_eq!(table.matches("Incomplete").count(), 1, "{table}");
    assert_mentions(&table, &["old/0.json", "and 7 more"]);
}
