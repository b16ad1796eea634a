//! Runs each part under the Tracy server, and judges what came of it.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testkit::{Capture, Scenario, Zone};

use crate::parts::{Api, INFERENCES, Part, ROUNDS, SPIN};
use crate::start::start;
use crate::tally::{Finding, Tally, Verdict};
use crate::{cupti, layer};

pub fn all(api: Api, required: bool, tally: &mut Tally) {
    let name = match part(api, Part::Name) {
        Ok((facts, _)) => facts["name"].as_str().unwrap_or_default().to_owned(),
        Err(error) => {
            println!("{}", spelling(api));
            let verdict = if required {
                Verdict::Failed
            } else {
                Verdict::NotRun
            };
            return tally.add(verdict, "device", &format!("{error:#}"));
        }
    };
    let stand_in = name == "kernelscope stand-in";
    let software = stand_in || name.starts_with("llvmpipe") || name.starts_with("SwiftShader");
    let caveat = if software { ", which is NOT A GPU" } else { "" };
    println!("{} on {name}{caveat}", spelling(api));

    let no_kernels = stand_in.then_some("the stand-in runs no kernels");
    let no_driver = stand_in.then_some("the stand-in's rules are our own");
    let no_times = match stand_in {
        true => Some("the stand-in makes its times up"),
        false => software.then_some("this device shares the host's processors"),
    };
    let mut judge = |check, void: Option<&str>, finding: Finding| match (finding, void) {
        (Err(error), _) => tally.add(Verdict::Failed, check, &format!("{error:#}")),
        (Ok((_, seen)), Some(why)) => {
            tally.add(Verdict::Meaningless, check, &format!("{why} ({seen})"))
        }
        (Ok((true, seen)), None) => tally.add(Verdict::Passed, check, &seen),
        (Ok((false, seen)), None) => tally.add(Verdict::Failed, check, &seen),
    };

    judge("results", no_kernels, results(api, Part::Model));
    judge("zone counts", no_driver, zone_counts(api));
    match api {
        Api::Cuda => {
            judge("known length", no_times, cuda_length());
            judge("graph capture", no_driver, graph());
        }
        Api::Vulkan => {
            judge("addresses", None, results(api, Part::Addresses));
            judge("known length", no_times, vulkan_length());
        }
    }
    judge("encoder", no_kernels, encoder(api));
    if api == Api::Vulkan {
        judge("layer counts", None, layer::counts());
        judge("layer kernels", None, layer::kernels());
        judge("layer times", no_times, layer::times());
    }
    match cost(api) {
        Ok(lines) => {
            let caveat = no_times.map_or(String::new(), |why| format!(" (no meaning: {why})"));
            println!("  cost of a tiny kernel, in microseconds per launch{caveat}:\n{lines}");
        }
        Err(error) => judge("cost", None, Err(error)),
    }
    if api == Api::Cuda {
        cupti::all(stand_in, tally);
    }
}

/// A value as the command line spells it.
fn spelling(value: impl clap::ValueEnum) -> String {
    let value = value.to_possible_value().expect("no value is skipped");
    value.get_name().to_owned()
}

fn part(api: Api, part: Part) -> Result<(Value, Capture)> {
    let run = start(
        Scenario::new(),
        "gpu-check",
        &[&spelling(api), "--part", &spelling(part)],
    )?;
    ensure!(
        run.status.success(),
        "{} ({})",
        run.stderr.trim(),
        run.status
    );
    // A validation layer prints to standard output too.
    let facts: Value = serde_json::from_str(&run.stdout).with_context(|| run.stdout.clone())?;
    ensure!(
        facts["lost"] == 0,
        "launches were lost: {}",
        run.stderr.trim()
    );
    Ok((facts, run.capture))
}

fn number(facts: &Value, name: &str) -> f64 {
    facts[name].as_f64().unwrap_or(f64::NAN)
}

fn median(values: impl Iterator<Item = i64>) -> i64 {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values[values.len() / 2]
}

fn results(api: Api, model: Part) -> Finding {
    let error = number(&part(api, model)?.0, "error");
    Ok((
        error < 1e-4,
        format!("a model's output is within {error:.1e} of the host's"),
    ))
}

fn zone_counts(api: Api) -> Finding {
    let (_, capture) = part(api, Part::Model)?;
    let (zones, tracks) = (capture.gpu_zones().count(), capture.gpu_tracks.len());
    let seen = format!(
        "{zones} zones for {} launches, on {tracks} track",
        4 * INFERENCES
    );
    ensure!(zones == 4 * INFERENCES && tracks == 1, "{seen}");
    for (index, zone) in capture.gpu_zones().enumerate() {
        let in_turn = zone
            .function
            .starts_with(&format!("mlp_dispatch_{}_", index % 4));
        let line = capture.source_line(zone).unwrap_or_default();
        ensure!(
            in_turn && line.contains(&zone.function),
            "zone {index} is wrong: {zone:?}"
        );
    }
    Ok((true, format!("{seen}, in order, with their source")))
}

fn cuda_length() -> Finding {
    let (_, capture) = part(Api::Cuda, Part::Length)?;
    let (rounds, calls) = (capture.zones_of("round"), capture.zones_of("spin"));
    let zones = capture.gpu_zones_of("spin");
    let counts = [rounds.len(), calls.len(), zones.len()];
    ensure!(
        counts == [ROUNDS; 3],
        "{counts:?} rounds, launches and zones, of {ROUNDS}"
    );
    let known = SPIN.as_nanos() as i64;
    let measured = median(zones.iter().map(|zone| zone.duration()));
    let call = median(calls.iter().map(|zone| zone.duration()));
    let beyond =
        |(round, zone): (&&Zone, &&Zone)| (round.start - zone.start).max(zone.end - round.end);
    let outside = median(rounds.iter().zip(&zones).map(beyond)).max(0);
    let [known_us, measured_us, call_us, outside_us] =
        [known, measured, call, outside].map(|ns| ns / 1000);
    let seen = format!(
        "a {known_us} us kernel measures {measured_us} us, its launch {call_us} us, and it lies \
         {outside_us} us outside the wait for it"
    );
    let holds = (measured - known).abs() < known / 50 && call < known / 5 && outside_us < 50;
    Ok((holds, seen))
}

fn vulkan_length() -> Finding {
    let (facts, capture) = part(Api::Vulkan, Part::Length)?;
    let each = number(&facts, "dispatches") as usize;
    let mut zones: Vec<_> = capture.gpu_zones().collect();
    zones.sort_by_key(|zone| zone.start);
    let submissions = capture.zones_of("vkQueueSubmit");
    ensure!(
        zones.len() > ROUNDS * each && submissions.len() > ROUNDS,
        "zones are missing"
    );
    // Every round but the last lasts from its submission to the next.
    let submissions = &submissions[submissions.len() - ROUNDS..];
    let rounds = submissions
        .windows(2)
        .zip(zones[zones.len() - ROUNDS * each..].chunks(each));
    let share = median(rounds.clone().map(|(round, zones)| {
        100 * zones.iter().map(|zone| zone.duration()).sum::<i64>()
            / (round[1].start - round[0].start)
    }));
    let outside_us =
        median(rounds.map(|(round, zones)| zones[each - 1].end - round[1].start)).max(0) / 1000;
    let seen = format!(
        "kernels fill {share}% of the host's wait for them, and lie {outside_us} us outside it"
    );
    Ok(((50..=100).contains(&share) && outside_us < 50, seen))
}

fn graph() -> Finding {
    let (facts, capture) = part(Api::Cuda, Part::Graph)?;
    let zones = ["graph", "increment"].map(|name| capture.gpu_zones_of(name).len());
    let (count, captured) = (&facts["count"], &facts["captured"]);
    let seen = format!(
        "{} zones for 20 graph launches, {count} of 262 kernels ran",
        zones[0]
    );
    ensure!(
        zones == [20, 202] && count == 262 && captured == 6,
        "{seen}; {zones:?} {facts}"
    );
    Ok((true, seen))
}

/// The encoder runs on the device and on the CPU, and fails if their embeddings differ.
fn encoder(api: Api) -> Finding {
    let run = start(
        Scenario::new(),
        "encoder",
        &["--device", &spelling(api), "--check", "--repeat", "2"],
    )?;
    let zones = run.capture.gpu_zones().count();
    let mut lines = run.stdout.lines().chain(run.stderr.lines());
    let cosine = lines
        .find(|line| line.contains("cosine"))
        .filter(|_| zones > 0);
    let cosine = cosine.with_context(|| format!("{} ({})", run.stderr.trim(), run.status))?;
    Ok((
        run.status.success(),
        format!("{zones} zones; {}", cosine.trim()),
    ))
}

fn cost(api: Api) -> Result<String> {
    let (facts, _) = part(api, Part::Cost)?;
    let line = |label: &str, name, base: Option<&str>| {
        let value = number(&facts, name);
        let added = base.map(|base| format!("  ({:+.2})", value - number(&facts, base)));
        format!("    {label:<46} {value:8.2}{}", added.unwrap_or_default())
    };
    let mut lines = vec![
        line("bare, until all have finished", "bare", None),
        line(
            "timed, until all have been collected",
            "timed",
            Some("bare"),
        ),
        line("with a wait around each kernel", "waiting", Some("bare")),
    ];
    if api == Api::Cuda {
        lines.extend([
            line("the launching call alone, bare", "bare call", None),
            line(
                "the launching call alone, timed",
                "timed call",
                Some("bare call"),
            ),
            line("collection alone", "collection", None),
        ]);
    } else {
        lines.extend(layer::costs()?);
    }
    Ok(lines.join("\n"))
}
