//! The events of kernelscope's own traces, from every release.

use anyhow::Result;
use foldhash::HashSet;

use super::event::{Event, json, value};
use super::slices::{Counted, NONE, Role, Slice, Slices, Subject, TrackFacts};

pub struct Reader {
    /// Whether an event has been seen that only kernelscope writes.
    pub is_source: bool,
    /// Whether all events so far name the program, a track or a memory, as in a run without launches.
    pub has_only_names: bool,
}

impl Default for Reader {
    fn default() -> Self {
        Self {
            is_source: false,
            has_only_names: true,
        }
    }
}

impl Reader {
    pub fn take(&mut self, event: &Event<'_>, slices: &mut Slices) -> Result<()> {
        self.has_only_names &= matches!(&*event.ph, "M" | "C");
        match (&*event.ph, &*event.cat, &*event.name) {
            ("M", _, "process_name") if slices.header.program.is_empty() => {
                slices.header.program = event.args.name().unwrap_or_default();
                slices.header.pid = event.pid().unwrap_or(0);
            }
            ("M", _, "thread_name") => {
                let track = slices.tracks.index(&event.track(), TrackFacts::default);
                slices.tracks.rows[track as usize].name = event.args.name().unwrap_or_default();
            }
            ("C", "", name) => {
                if let Some(bytes) = value(event.args.bytes) {
                    let memory = slices.memories.index(&[name], || name.to_owned());
                    slices.note_time(event.start_ns()?);
                    slices
                        .memory_changes
                        .push((event.start_ns()?, memory, bytes));
                }
            }
            ("X", "frame", "frame") => {
                slices.note_time(event.start_ns()?);
                slices.frames.push(event.times_ns()?);
            }
            ("X", "host" | "device" | "region" | "context", _) | ("b", "region", _)
                if event.args.file.is_some() =>
            {
                self.is_source = true;
                let slice = slice(event, slices)?;
                // A visit that nests names its regions only if it is on a device.
                let is_visit_on_device =
                    event.ph == "X" && event.cat == "region" && slice.path != NONE;
                let is_on_device = event.cat == "device" || is_visit_on_device;
                let counted = event.args.counters().map(|(counter, value)| Counted {
                    start_ns: slice.times_ns.start,
                    subject: slice.subject,
                    counter,
                    value,
                });
                slices.counted.extend(counted);
                slices.add(slice, is_on_device)?;
            }
            _ => {}
        }
        Ok(())
    }

    pub fn finish(self, is_whole: bool, slices: &mut Slices) {
        slices.header.complete = is_whole;
        // A kernel that ran on a device, and has slices on the host too, was enqueued in those.
        let subjects = slices.subjects.rows.iter();
        let on_device = subjects.filter(|(key, _)| &*key[0] == "device");
        let on_device = HashSet::from_iter(on_device.map(|(key, _)| key[1..].to_vec()));
        for (key, subject) in &mut slices.subjects.rows {
            if &*key[0] == "host" && subject.role == Role::Launch && on_device.contains(&key[1..]) {
                subject.role = Role::Enqueue;
            }
        }
        for track in slices
            .tracks
            .rows
            .values_mut()
            .filter(|track| track.is_device)
        {
            track.name = queue_of_lane(&track.name).to_owned();
        }
    }
}

fn slice(event: &Event<'_>, slices: &mut Slices) -> Result<Slice> {
    let args = &event.args;
    let subject = [
        &*event.cat,
        &*event.name,
        json(args.file),
        json(args.line),
        json(args.tag),
        json(args.call),
        &*event.ph,
    ];
    let path = || {
        let path = value::<String>(args.region).unwrap_or_default();
        path.split(" / ").map(str::to_owned).collect()
    };
    Ok(Slice {
        times_ns: event.times_ns()?,
        link: value(event.bind_id).unwrap_or(0),
        subject: slices.subjects.index(&subject, || parse_subject(event)),
        track: slices.tracks.index(&event.track(), TrackFacts::default),
        facts: slices.facts_of(&event.args),
        path: (args.region).map_or(NONE, |region| slices.paths.index(&[region.get()], path)),
    })
}

fn parse_subject(event: &Event<'_>) -> Subject {
    let file: String = value(event.args.file).unwrap_or_default();
    // The first two releases drew one call, and did not mark it.
    let is_call = event.args.call.is_some() || (event.name == "vkQueueSubmit" && file.is_empty());
    Subject {
        role: match &*event.cat {
            "region" if event.ph == "b" => Role::WholeVisit,
            "region" => Role::Region,
            "context" => Role::Context,
            "host" if is_call => Role::Call,
            _ => Role::Launch,
        },
        name: event.name.to_string(),
        file,
        line: value(event.args.line).unwrap_or(0),
        tag: value(event.args.tag),
    }
}

/// A queue's further lanes and its rows of regions are tracks of their own in a trace.
fn queue_of_lane(name: &str) -> &str {
    let before_number = |name: &'_ str, word| {
        let (queue, number) = name.trim_end_matches(')').rsplit_once(word)?;
        number.parse::<u32>().ok().map(|_| queue.len())
    };
    let name = &name[..before_number(name, " (lane ").unwrap_or(name.len())];
    &name[..before_number(name, " regions ").unwrap_or(name.len())]
}
