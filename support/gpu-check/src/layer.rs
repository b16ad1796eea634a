//! Holds `record` on Vulkan to what its test programs count, and to the encoder's own timer.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testkit::{Run, Scenario};

use crate::start::{beside, start};
use crate::tally::Finding;

const STATS: &str = "stats.json";
const ENCODER: [&str; 4] = ["--device", "vulkan", "--repeat", "10"];

fn alone() -> Scenario {
    Scenario::new().without_server()
}

fn succeeded(run: Run) -> Result<Run> {
    let (status, stderr) = (run.status, run.stderr.trim());
    ensure!(status.success(), "{stderr} ({status})");
    Ok(run)
}

fn record(scenario: Scenario, flags: &[&str], program: &str, arguments: &[&str]) -> Result<Run> {
    let program = beside(program)?;
    let program = ["--", program.to_str().context("the path is not UTF-8")?];
    let all = [&["record", "--stats", STATS], flags, &program, arguments].concat();
    succeeded(start(scenario, "kernelscope", &all)?)
}

fn statistics(run: &Run) -> Result<Value> {
    let text = std::fs::read(run.dir().join(STATS))?;
    Ok(serde_json::from_slice(&text)?)
}

/// The sum of what a program printed as `label NUMBER`.
fn printed(run: &Run, label: &str) -> f64 {
    let lines = run.stdout.lines();
    let numbers = lines.filter_map(|line| line.strip_prefix(label)?.trim().parse::<f64>().ok());
    numbers.sum()
}

pub fn counts() -> Finding {
    let (mut dispatches, mut queues) = (0.0, 0.0);
    for program in [
        &["secondary"][..],
        &["reused"],
        &["simultaneous"],
        &["frames", "200"],
        &["repeated-secondary"],
        &["recycled"],
        &["threads"],
        &["ahead"],
        &["names"],
        &["queues"],
        &["devices", "3"],
        &["vulkan-1.0", "3"],
    ] {
        let run = record(alone(), &[], "vulkan-programs", program)?;
        let (executed, stats) = (printed(&run, "executed"), statistics(&run)?);
        ensure!(
            executed > 0.0
                && ["launched", "recorded"].map(|key| stats[key].as_f64()) == [Some(executed); 2],
            "`{}` ran {executed} dispatches, and {} were recorded: {}",
            program[0],
            stats["recorded"],
            run.stderr.trim()
        );
        dispatches += executed;
        queues += printed(&run, "queues");
    }
    let run = record(alone(), &[], "vulkan-programs", &["exit-in-flight"])?;
    let at_exit = &statistics(&run)?["recorded"];
    let seen =
        format!("{dispatches} dispatches on up to {queues} queues, and {at_exit} of 8 at an exit");
    Ok((at_exit == 8, seen))
}

/// The encoder's kernels on the device, by name. Copies are left out, since only `record` times them.
fn rows(run: &Run) -> Result<BTreeMap<String, Value>> {
    let stats = statistics(run)?;
    let rows = stats["kernels"].as_array().into_iter().flatten();
    let rows = rows.filter(|row| row["clock"] == "device" && row["tag"] != "copy");
    Ok(rows
        .map(|row| (row["name"].to_string(), row.clone()))
        .collect())
}

fn own_rows() -> Result<BTreeMap<String, Value>> {
    let scenario = alone().env("KERNELSCOPE_STATS", STATS);
    rows(&succeeded(start(scenario, "encoder", &ENCODER)?)?)
}

pub fn kernels() -> Finding {
    let run = record(Scenario::new(), &["--tracy"], "encoder-off", &ENCODER)?;
    let [own, recorded] = [own_rows()?, rows(&run)?].map(|rows| {
        let keys = ["name", "count", "file", "line"];
        Vec::from_iter(rows.values().map(|row| keys.map(|key| row[key].clone())))
    });
    ensure!(
        !own.is_empty() && own == recorded,
        "{own:?} against {recorded:?}"
    );
    let launches: u64 = own.iter().filter_map(|[_, count, ..]| count.as_u64()).sum();
    let zones = run.capture.gpu_launches();
    let zones = zones.filter(|zone| run.capture.source_line(zone).is_some());
    let zones = zones.count() as u64;
    let seen = format!(
        "the encoder's {} kernels have its own timer's counts and lines; {zones} zones with source \
         for {launches} launches",
        own.len()
    );
    Ok((zones == launches, seen))
}

pub fn times() -> Finding {
    let recorded = rows(&record(alone(), &[], "encoder-off", &ENCODER)?)?;
    let [own, recorded] = [own_rows()?, recorded].map(|rows| {
        let at_median = |row: &Value| Some(row["count"].as_f64()? * row["p50_ns"].as_f64()?);
        rows.values().filter_map(at_median).sum::<f64>()
    });
    let ratio = recorded / own;
    let seen = format!("the encoder's kernels take {ratio:.3} of what its own timer says");
    Ok(((0.8..1.25).contains(&ratio), seen))
}

/// The median microseconds of a token, bare and under `record`, from runs in turn.
fn token() -> Result<[f64; 2]> {
    const TOKENS: [&str; 2] = ["tokens", "100"];
    let mut sides = [Vec::new(), Vec::new()];
    for _ in 0..3 {
        let bare = succeeded(start(alone(), "vulkan-programs", &TOKENS)?)?;
        let recorded = record(alone(), &[], "vulkan-programs", &TOKENS)?;
        for (side, run) in sides.iter_mut().zip([bare, recorded]) {
            side.push(printed(&run, "token_ns") / 1000.0);
        }
    }
    Ok(sides.map(|mut side| {
        side.sort_by(f64::total_cmp);
        side[1]
    }))
}

/// Lines for the table of costs.
pub fn costs() -> Result<Vec<String>> {
    let run = record(alone(), &[], "vulkan-programs", &["cost", "201"])?;
    let [bare, by_hand, layer] =
        ["bare", "timestamps", "layers"].map(|side| printed(&run, side) / 1000.0);
    let line = |label: &str, value: f64| format!("    {label:<46} {value:8.2}");
    let added = |label, value| format!("{}  ({:+.2})", line(label, value), value - bare);
    let [bare_token, token] = token()?;
    let (label, ratio) = ("the same under `record`", token / bare_token);
    Ok(vec![
        line("recording and submitting alone, bare", bare),
        added("the same with two timestamps", by_hand),
        added("the same under the layer", layer),
        line("a token: 200 dispatches, ten submissions, bare", bare_token),
        format!(
            "{}  ({ratio:.2} times; the target is 1.15)",
            line(label, token)
        ),
    ])
}
