//! The program on seeded weights. `scripts/encoder-check` covers the real model.

#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use encoder::Op;
use kernelscope::executable::Executable;
use serde_json::Value;
use testkit::{Run, Scenario, Zone};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// How often an inference launches each of [`Op::NAMES`].
const LAUNCHES: [usize; 6] = [1, 13, 24, 6, 6, 1];

fn encoder(scenario: Scenario, arguments: &[&str]) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_encoder"));
    command.current_dir(scenario.dir()).args(arguments);
    scenario.command(&mut command)
}

/// Two inferences. One has more rows than a workgroup has threads, and neither a multiple of four.
fn two_sentences(scenario: Scenario, arguments: &[&str]) -> Run {
    let long: String = (0..65).map(|n| format!("word{n} ")).collect();
    encoder(
        scenario,
        &[arguments, &["--repeat", "1", "one", &long]].concat(),
    )
}

/// Each kernel has its launches, and they point at its definition in `file`.
fn assert_zones<'a>(run: &Run, zones_of: impl Fn(&str) -> Vec<&'a Zone>, file: &str) {
    let source = fs::read(format!("{ROOT}/kernels/{file}")).unwrap();
    for (name, launches) in Op::NAMES.into_iter().zip(LAUNCHES) {
        let zones = zones_of(name);
        assert_eq!(zones.len(), 2 * launches, "{name}\n{}", run.stderr);
        assert_eq!(run.capture.sources[&zones[0].file], source, "{name}");
        let line = run.capture.source_line(zones[0]).unwrap();
        assert!(line.contains(&format!(" {name}(")), "{name}: {line}");
    }
}

/// The item of a JSON list whose `key` has that value.
fn find<'a>(list: &'a Value, key: &str, value: impl Into<Value>) -> &'a Value {
    let (mut items, value) = (list.as_array().unwrap().iter(), value.into());
    let found = items.find(|item| item[key] == value);
    found.unwrap_or_else(|| panic!("no {key} is {value} in {list}"))
}

#[test]
fn with_no_arguments_it_says_what_it_runs_and_prints_the_table() {
    let run = encoder(Scenario::new().without_server(), &[]);
    for text in ["Seeded random weights", "GFLOP/s", "GB/s"]
        .iter()
        .chain(&Op::NAMES)
    {
        assert!(run.stderr.contains(text), "{text}\n{}", run.stderr);
    }
}

#[test]
fn cpu_launches_are_zones_and_inferences_are_frames() {
    let run = two_sentences(Scenario::new(), &["--json"]);
    assert_zones(&run, |name| run.capture.zones_of(name), "kernels.rs");
    // The set-up, and the two inferences.
    assert_eq!(run.capture.frames, 3);
    assert!(
        run.capture.zones_of("matmul")[0]
            .text
            .contains("query, key, value")
    );

    let json: Value = serde_json::from_str(&run.stdout).unwrap();
    let embeddings: [Vec<f32>; 2] = serde_json::from_value(json["embeddings"].clone()).unwrap();
    let dot = |a: usize, b: usize| -> f32 {
        embeddings[a]
            .iter()
            .zip(&embeddings[b])
            .map(|(a, b)| a * b)
            .sum()
    };
    assert!((dot(0, 0) - 1.0).abs() < 1e-5 && (dot(1, 1) - 1.0).abs() < 1e-5);
    assert!(dot(0, 1) < 0.99, "seeded weights must tell sentences apart");
}

#[test]
fn vulkan_matches_the_cpu_and_passes_validation() {
    let scenario = Scenario::new()
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
        .env(
            "VK_LAYER_ENABLES",
            "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
        )
        .env("VK_LOADER_DEBUG", "layer")
        .env("KERNELSCOPE_COUNTERS", "invocations");
    let run = two_sentences(scenario, &["--device", "vulkan", "--check"]);
    let is_inserted = |line: &str| line.contains("Insert") && line.contains("KHRONOS_validation");
    assert!(
        run.stderr.lines().any(is_inserted),
        "no validation layer:\n{}",
        run.stderr
    );
    assert!(!run.stdout.contains("Validation"), "{}", run.stdout);
    assert!(run.stderr.contains("Matches the CPU") && run.stderr.contains("invocations"));
    assert_zones(&run, |name| run.capture.gpu_zones_of(name), "kernels.comp");
}

#[test]
fn the_cuda_c_matches_the_cpu_when_compiled_for_the_host() {
    let scenario = Scenario::new();
    let status = Command::new("c++")
        .args([
            "-std=c++20",
            "-O2",
            "-shared",
            "-fPIC",
            "-Wl,-soname,libcuda.so.1",
            "-o",
        ])
        .arg(scenario.dir().join("libcuda.so"))
        .arg(format!("{ROOT}/tests/host_cuda.cpp"))
        .status();
    assert!(status.expect("a compiler named c++").success());
    let directory = scenario.dir().to_owned();
    let run = two_sentences(
        scenario.env("LD_LIBRARY_PATH", directory),
        &["--device", "cuda", "--check"],
    );
    assert!(run.stderr.contains("Matches the CPU"), "{}", run.stderr);
    assert_zones(&run, |name| run.capture.gpu_zones_of(name), "kernels.cu");
}

#[test]
fn the_statistics_have_shapes_layers_and_memory_on_the_host_and_on_a_device() {
    for (device, clock) in [("cpu", "host"), ("vulkan", "device")] {
        let scenario = Scenario::new().without_server();
        let scenario = scenario.env("KERNELSCOPE_STATS", "stats.json");
        let run = two_sentences(scenario, &["--device", device]);
        let json = fs::read(run.dir().join("stats.json")).unwrap();
        let json: Value = serde_json::from_slice(&json).unwrap();
        assert_eq!(json["frames"], 2, "the set-up is not counted");

        let matmul = find(&json["kernels"], "name", "matmul");
        assert_eq!(matmul["tag"] == "contraction", device == "cpu");
        assert_eq!(matmul["shapes"].as_array().unwrap().len(), 8);
        assert_eq!(find(&matmul["shapes"], "shape", "67x384x1536")["count"], 6);

        assert_eq!(find(&json["regions"], "path", ["inference"])["count"], 2);
        let layer = find(&json["regions"], "path", ["inference", "layer 5"]);
        let matmul = find(&layer["kernels"], "name", "matmul");
        assert!(matmul["count"] == 8 && matmul["clock"] == clock, "{layer}");
        assert!(layer[format!("{clock}_ns")].as_u64() > matmul["total_ns"].as_u64());

        let memory = find(&json["memory"], "name", format!("{clock} memory"));
        assert!(memory["peak_bytes"].as_u64() > Some(80 << 20) && memory["bytes"] == 0);
    }
}

#[test]
fn the_spirv_was_compiled_from_the_current_glsl() {
    let glsl = fs::read(format!("{ROOT}/kernels/kernels.comp")).unwrap();
    for name in Op::NAMES {
        let module =
            Executable::parse(&fs::read(format!("{ROOT}/kernels/{name}.spv")).unwrap()).unwrap();
        assert_eq!(module.exports()[0].entry_point(), Some(name));
        let is_current = module.sources()[0].content() == glsl;
        assert!(is_current, "run scripts/encoder-check --write");
    }
}

#[test]
fn too_long_a_sentence_is_cut_with_a_warning() {
    let arguments = ["--json", "--repeat", "1", &"word ".repeat(300)];
    let run = encoder(Scenario::new().without_server(), &arguments);
    assert!(
        run.stderr.contains("302 tokens is cut to 256"),
        "{}",
        run.stderr
    );
    let json: Value = serde_json::from_str(&run.stdout).unwrap();
    let tokens = json["tokens"][0].as_array().unwrap();
    assert_eq!((tokens.len(), &tokens[255]), (256, &102.into()));
}

/// These build a tokenizer, which takes minutes, so `scripts/check-all` runs them.
mod model_program {
    use super::*;

    /// The encoder would build it too, but within a scenario's time limit.
    fn build_the_model_program() {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet", "--locked", "-p", "encoder-model"]);
        assert!(cargo.status().unwrap().success());
    }

    #[test]
    fn what_cannot_be_done_is_refused_with_the_cause() {
        build_the_model_program();
        let alone = || Scenario::new().without_server().may_fail();
        for (scenario, arguments, text) in [
            (
                alone(),
                ["--model", "./missing"],
                "neither a directory nor a Hugging Face name",
            ),
            (alone(), ["--model", "."], "\"./tokenizer.json\": "),
            (
                alone().env("VK_ICD_FILENAMES", "missing.json"),
                ["--device", "vulkan"],
                "no Vulkan device",
            ),
            (
                alone().env("KERNELSCOPE_COUNTERS", "invocations"),
                ["--device", "cpu"],
                "not available on",
            ),
        ] {
            let run = encoder(scenario, &arguments);
            assert_eq!(run.status.code(), Some(1), "{}", run.stderr);
            assert!(run.stderr.contains(text), "{}", run.stderr);
        }
    }

    #[test]
    fn an_encoder_with_no_model_program_beside_it_asks_cargo_for_one() {
        build_the_model_program();
        let scenario = Scenario::new().without_server().may_fail();
        let moved = format!("{}/moved-encoder", env!("CARGO_TARGET_TMPDIR"));
        let _ = fs::remove_file(&moved);
        fs::hard_link(env!("CARGO_BIN_EXE_encoder"), &moved).unwrap();
        let tokenizer = r#"{"model": {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}}"#;
        fs::write(scenario.dir().join("tokenizer.json"), tokenizer).unwrap();
        fs::write(scenario.dir().join("model.safetensors"), "").unwrap();

        let mut command = Command::new(moved);
        command.current_dir(scenario.dir()).args(["--model", "."]);
        let run = scenario.command(&mut command);
        // The encoder reads the weights only once the other program has answered.
        for text in ["cargo builds once", "safetensors\": not a safetensors file"] {
            assert!(run.stderr.contains(text), "{}", run.stderr);
        }
    }

    #[test]
    fn a_download_that_is_cut_short_is_not_kept() {
        build_the_model_program();
        let hub = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", hub.local_addr().unwrap());
        let server = std::thread::spawn(move || {
            let (mut stream, _) = hub.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            stream
                .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{")
                .unwrap();
            request
        });
        let scenario = Scenario::new().without_server().may_fail();
        let scenario = scenario
            .env("HF_ENDPOINT", endpoint)
            .env("NO_PROXY", "127.0.0.1");
        let run = encoder(scenario, &["--model", "owner/model"]);
        assert!(run.stderr.contains("did not download"), "{}", run.stderr);
        assert!(
            server.join().unwrap()[0].starts_with("GET /owner/model/resolve/main/tokenizer.json ")
        );
        let kept = fs::read_dir(run.dir().join("cache/kernelscope-encoder/owner/model"));
        assert_eq!(kept.unwrap().count(), 0);
    }
}
