//! A trace file in the form of a capture, so that one test can judge builds with and without Tracy.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::content::{Capture, GpuTrack, Zone};

/// The zones and GPU tracks of a trace. It has no sources, depths or APIs.
pub(crate) fn read(path: &Path) -> Capture {
    let trace: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let (mut zones, mut names) = (Vec::new(), BTreeMap::new());
    let mut queues = BTreeMap::<_, Vec<_>>::new();
    for event in trace["traceEvents"].as_array().unwrap() {
        let track = event["tid"].as_u64();
        match event["cat"].as_str() {
            Some("host" | "region") => zones.push(zone(event)),
            Some("device") => queues.entry(track).or_default().push(zone(event)),
            None if event["name"] == "thread_name" => {
                names.insert(track, text(&event["args"]["name"]));
            }
            _ => {}
        }
    }
    zones.sort_by_key(|zone| (zone.thread, zone.start));
    let gpu_track = |(track, zones)| GpuTrack {
        name: names[&track].to_owned(),
        zones,
        ..GpuTrack::default()
    };
    Capture {
        zones,
        gpu_tracks: queues.into_iter().map(gpu_track).collect(),
        ..Capture::default()
    }
}

fn zone(event: &Value) -> Zone {
    let ns = |key| (event[key].as_f64().unwrap() * 1e3).round() as i64;
    let (label, args) = (text(&event["name"]), &event["args"]);
    let texts = ["tag", "text"].map(|key| text(&args[key]));
    Zone {
        name: label.to_owned(),
        function: label.to_owned(),
        file: text(&args["file"]).to_owned(),
        line: args["line"].as_u64().unwrap() as u32,
        text: texts.join("\n").trim().to_owned(),
        start: ns("ts"),
        end: ns("ts") + ns("dur"),
        thread: event["tid"].as_u64().unwrap(),
        ..Zone::default()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
