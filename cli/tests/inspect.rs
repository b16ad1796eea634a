//! `kernelscope inspect`, run as a user runs it.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures");

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Run {
    fn json(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kernelscope"));
    command.current_dir(FIXTURES).arg("inspect").args(arguments);
    command
}

fn inspect(arguments: &[&str]) -> Run {
    let output = command(arguments).output().unwrap();
    Run {
        status: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(FIXTURES).join(name)).unwrap()
}

/// A SPIR-V module with one entry point, which embeds these paths and texts.
fn spirv(entry_point: &str, files: &[(&str, &str)]) -> Vec<u8> {
    let mut bytes = [0x0723_0203_u32, 1 << 16, 0, 999, 0]
        .map(u32::to_le_bytes)
        .concat();
    let mut op = |opcode: u16, operands: &[u32], text: Option<&str>| {
        let mut rest: Vec<u8> = operands
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .collect();
        rest.extend(text.iter().flat_map(|text| text.bytes().chain([0])));
        rest.resize(rest.len().next_multiple_of(4), 0);
        bytes.extend(
            [opcode, rest.len() as u16 / 4 + 1]
                .map(u16::to_le_bytes)
                .concat(),
        );
        bytes.extend(rest);
    };
    op(15, &[5, 998], Some(entry_point));
    for (id, (path, text)) in (1..).zip(files) {
        op(7, &[id], Some(path));
        op(3, &[2, 450, id], Some(text));
    }
    op(54, &[0, 998, 0, 0], None);
    op(56, &[], None);
    bytes
}

fn contents(directory: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(directory).unwrap().map(Result::unwrap);
    let entries = entries.map(|e| {
        (
            e.file_name().into_string().unwrap(),
            fs::read(e.path()).unwrap_or_default(),
        )
    });
    entries.collect()
}

#[test]
fn the_table_has_a_row_for_each_export_and_source() {
    let run = inspect(&["small-cpu-g3.vmfb"]);
    assert_eq!((run.status, &*run.stderr), (0, ""));
    let rows: Vec<_> = run
        .stdout
        .lines()
        .map(|row| row.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(
        rows[0],
        "small-cpu-g3.vmfb: cpu executable small_linked, 2 exports, 6 embedded sources"
    );
    assert_eq!(
        rows[2],
        "Export Name Location Stages Bindings Constants Workgroup size"
    );
    assert_eq!(
        rows[4],
        "1 row_sum_dispatch_0_reduction_16x64_i32 small.mlir:17 0.source 1.configured 2.translated 2 0 1x1x1"
    );
    assert_eq!(rows.iter().filter(|row| row.ends_with(".mlir")).count(), 6);
}

#[test]
fn json_has_one_line_for_each_file() {
    let run = inspect(&[
        "--json",
        "spirv/softmax-g.spv",
        "small-vulkan-g3.vmfb",
        "small-cuda-g0.vmfb",
    ]);
    let [shader, vulkan, cuda] = &run.json()[..] else {
        panic!("{}", run.stdout)
    };
    let text = fixture("spirv/softmax.comp");
    let expected = json!({
        "file": "spirv/softmax-g.spv",
        "executables": [{
            "name": null,
            "format": "spirv",
            "exports": [{
                "ordinal": 0, "name": "softmax", "entry_point": "main", "tag": null,
                "location": {"file": "softmax.comp", "line": 12}, "stages": [],
                "bindings": null, "constants": null, "workgroup_size": [64, 1, 1],
            }],
            "sources": [{"path": "softmax.comp", "size": text.len(), "sha256": hex::encode(Sha256::digest(&text))}],
        }],
        "errors": [],
        "warnings": [],
    });
    assert_eq!(shader, &expected);
    let export = &vulkan["executables"][1]["exports"][0];
    let file = "module_row_sum_dispatch_0_vulkan_spirv_fb.1.configured.mlir";
    assert_eq!(export["ordinal"], 0);
    assert_eq!([&export["bindings"], &export["constants"]], [2, 0]);
    assert_eq!(
        export["stages"][1],
        json!({"stage": "1.configured", "file": file, "line": 8})
    );
    assert_eq!(
        cuda["executables"][0]["exports"][0]["location"],
        Value::Null
    );
}

#[test]
fn bad_files_fail_the_command_and_hide_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let cut = directory.path().join("cut.vmfb");
    let module = fixture("small-vulkan-g3.vmfb");
    fs::write(&cut, &module[..module.len() - 2000]).unwrap();
    let run = inspect(&[
        "--json",
        "absent.vmfb",
        "README.md",
        "ptx",
        cut.to_str().unwrap(),
        "small-cpu-g0.vmfb",
    ]);
    assert_eq!(run.status, 1);
    let count = |line: &Value, key: &str| line[key].as_array().unwrap().len();
    let counts: Vec<_> = run
        .json()
        .iter()
        .map(|l| (count(l, "executables"), count(l, "errors")))
        .collect();
    assert_eq!(counts, [(0, 1), (0, 1), (0, 1), (1, 1), (1, 0)]);
    assert_eq!(run.stderr.lines().count(), 4);
    assert!(
        run.stderr
            .starts_with("kernelscope: absent.vmfb: No such file"),
        "{}",
        run.stderr
    );
    assert_eq!(inspect(&[]).status, 2);
}

#[test]
fn an_intact_file_without_tables_is_explained_and_is_no_failure() {
    for (name, what) in [
        ("small-hsaco-g2.vmfb", "code object"),
        ("small-vmvx-g2.vmfb", "VMVX"),
    ] {
        let run = inspect(&["--json", name]);
        assert_eq!((run.status, &run.json()[0]["executables"]), (0, &json!([])));
        assert!(run.stderr.contains(what), "{}", run.stderr);
    }
}

#[test]
fn a_dash_reads_standard_input_in_any_format() {
    for (name, format) in [
        ("small-cpu-g2.vmfb", "cpu"),
        ("spirv/activations.wgsl", "wgsl"),
        ("cubin/rows-zstd.fatbin", "fatbin"),
    ] {
        let file = fs::File::open(Path::new(FIXTURES).join(name)).unwrap();
        let output = command(&["--json", "-", name])
            .stdin(file)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        let lines: Vec<Value> = lines.map(Result::unwrap).collect();
        assert_eq!(lines[0]["executables"][0]["format"], format);
        assert_eq!(lines[0]["executables"], lines[1]["executables"]);
    }
    let empty = inspect(&["-"]);
    assert_eq!(empty.status, 1);
    assert_eq!(empty.stderr, "kernelscope: -: the input is empty\n");
}

#[test]
fn a_module_can_come_through_a_pipe_and_the_reader_can_leave() {
    let mut child = command(&["/dev/stdin"]);
    child
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    for reader_leaves in [false, true] {
        let mut child = child.spawn().unwrap();
        drop(child.stdout.take_if(|_| reader_leaves));
        child
            .stdin
            .take()
            .unwrap()
            .write_all(&fixture("mlp-cpu-g3.vmfb"))
            .unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{output:?}"
        );
        assert_eq!(
            String::from_utf8(output.stdout)
                .unwrap()
                .contains("softmax"),
            !reader_leaves
        );
    }
}

#[test]
fn text_from_a_file_cannot_drive_the_terminal() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let name = "a\x1b[2J\n\u{202e}\"größe";
    fs::write(&file, spirv(name, &[(name, "text")])).unwrap();
    let path = file.path().to_str().unwrap();
    let table = inspect(&[path]).stdout;
    assert!(
        table.contains(r#"a\u{1b}[2J\n\u{202e}"größe"#) && !table.contains('\x1b'),
        "{table}"
    );
    assert_eq!(
        inspect(&["--json", path]).json()[0]["executables"][0]["exports"][0]["name"],
        name
    );
}

#[test]
fn extraction_writes_the_exact_bytes_and_a_second_run_adds_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let out = directory.path().join("new/sources");
    for _ in 0..2 {
        let run = inspect(&[
            "--json",
            "--extract-sources",
            out.to_str().unwrap(),
            "mlp-cpu-g3.vmfb",
        ]);
        assert_eq!((run.status, contents(&out).len()), (0, 12));
        for source in run.json()[0]["executables"][0]["sources"]
            .as_array()
            .unwrap()
        {
            let path = out.join(source["path"].as_str().unwrap());
            assert_eq!(source["extracted_to"], path.to_str().unwrap());
            assert_eq!(
                source["sha256"],
                hex::encode(Sha256::digest(fs::read(path).unwrap()))
            );
        }
    }
}

#[cfg(unix)]
#[test]
fn no_path_escapes_the_directory_or_overwrites_a_file() {
    let directory = tempfile::tempdir().unwrap();
    let (root, out) = (directory.path(), directory.path().join("out"));
    fs::create_dir_all(out.join("folder")).unwrap();
    fs::write(root.join("outside"), "outside").unwrap();
    fs::write(out.join("mine.cu"), "mine").unwrap();
    std::os::unix::fs::symlink(root.join("outside"), out.join("link")).unwrap();
    std::os::unix::fs::symlink(root.join("created"), out.join("dangling")).unwrap();
    let (absolute, long) = (root.join("outside"), "n".repeat(5000));
    let paths = [
        "../outside",
        absolute.to_str().unwrap(),
        r"..\outside",
        "..",
        "/",
        &long,
        "mine.cu",
        "link",
        "dangling",
        "folder",
        "same.cu",
        "same.cu",
        "a/same.cu",
    ];
    let texts: Vec<_> = (0..paths.len())
        .map(|index| format!("text {index}"))
        .collect();
    let files: Vec<_> = paths
        .into_iter()
        .zip(texts.iter().map(String::as_str))
        .collect();
    let input = root.join("hostile.spv");
    fs::write(&input, spirv("k", &files)).unwrap();
    let (outside_before, inside_before) = (contents(root), contents(&out));

    let run = inspect(&[
        "--extract-sources",
        out.to_str().unwrap(),
        input.to_str().unwrap(),
    ]);
    assert_eq!((run.status, &*run.stderr), (0, ""));
    assert_eq!(contents(root), outside_before);
    let mut added = contents(&out);
    for (name, content) in inside_before {
        assert_eq!(added.remove(&name), Some(content));
    }
    assert_eq!(added.len(), texts.len());
    assert!(
        texts
            .iter()
            .all(|text| added.values().any(|content| content == text.as_bytes()))
    );
}

#[test]
fn a_directory_that_cannot_be_made_is_an_error_and_the_listing_still_prints() {
    let run = inspect(&["--extract-sources", "README.md/out", "small-cpu-g3.vmfb"]);
    assert_eq!(run.status, 1);
    assert!(
        run.stderr
            .contains("cannot create the directory README.md/out"),
        "{}",
        run.stderr
    );
    assert!(run.stdout.contains("axpy"));
}
