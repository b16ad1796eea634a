//! The parts of a capture's content, which follow one another with no tags or offsets.

use std::collections::HashMap;

use super::bytes::Bytes;
use super::content::{Capture, GpuTrack, Plot, Zone};

const APIS: [&str; 11] = [
    "Invalid",
    "OpenGl",
    "Vulkan",
    "OpenCL",
    "Direct3D12",
    "Direct3D11",
    "Metal",
    "Custom",
    "CUDA",
    "Rocprof",
    "WebGPU",
];

pub(super) fn parse(content: &[u8]) -> Capture {
    let b = &mut Bytes(content);
    skip_header(b);
    let frame_sets = frame_sets(b);
    b.list(|b| (b.take(2), b.skip_list(15))); // Sections,
    b.skip_list(5); // and their names.
    let strings = Strings::read(b);
    let locations = Locations::read(b, &strings);
    b.list(|b| {
        // Locks.
        b.take(27);
        let threads = b.u64();
        (b.take(1 + 8 * threads), b.skip_list(13))
    });
    let messages = b.list(|b| (b.take(16), strings.reference(b), b.take(9)).1);
    let zones = host_zones(b, &strings, &locations);
    b.take(16);
    let tracks = b.list(|b| gpu_track(b, &strings, &locations)).into_iter();
    let (region_tracks, gpu_tracks) = tracks.partition(|track| track.name.ends_with(" (regions)"));
    let plots = b
        .list(|b| plot(b, &strings))
        .into_iter()
        .flatten()
        .collect();
    skip_memory_and_callstacks(b);
    let app_info = b.list(|b| strings.reference(b));
    skip_to_sources(b);
    let sources = b
        .list(|b| (b.text(4), b.sized(4).to_vec()))
        .into_iter()
        .collect();
    assert!(
        b.0.is_empty(),
        "{} bytes follow the capture's last part",
        b.0.len()
    );
    Capture {
        zones,
        gpu_tracks,
        region_tracks,
        sources,
        // The default set begins with two frames of the server's own.
        frames: frame_sets[&0].len().saturating_sub(2),
        named_frames: (frame_sets.into_iter().filter(|&(name, _)| name != 0))
            .map(|(name, lengths)| (strings.address(name), lengths))
            .collect(),
        messages,
        app_info,
        plots,
    }
}

fn skip_header(b: &mut Bytes<'_>) {
    assert_eq!(b.take(8), b"tracy\x00\x0f\x00", "not saved by Tracy 0.15.0");
    b.take(66);
    let _names = (b.sized(8), b.sized(8), b.take(16), b.sized(8));
    let _topology = b.list(|b| {
        (
            b.take(4),
            b.list(|b| (b.take(4), b.list(|b| (b.take(4), b.skip_list(4))))),
        )
    });
    assert_eq!(b.u64(), 0, "the capture says that the program crashed");
    b.take(20);
}

/// The lengths of each set's frames, by the address of its name. A continuous set records none.
fn frame_sets(b: &mut Bytes<'_>) -> HashMap<u64, Vec<i64>> {
    let sets = b.list(|b| {
        let (name, continuous) = (b.u64(), b.uint(1) != 0);
        let length = |b: &mut Bytes<'_>| if continuous { 0 } else { b.u64().cast_signed() };
        (name, b.list(|b| (b.take(8), length(b), b.take(4)).1))
    });
    sets.into_iter().collect()
}

struct Strings {
    table: Vec<String>,
    by_address: HashMap<u64, String>,
}

impl Strings {
    fn read(b: &mut Bytes<'_>) -> Self {
        let (keys, table): (Vec<_>, Vec<_>) = b.list(|b| (b.u64(), b.text(8))).into_iter().unzip();
        let by_key: HashMap<_, _> = keys.into_iter().zip(&table).collect();
        let addresses = b
            .list(|b| (b.u64(), b.u64()))
            .into_iter()
            .filter(|&(address, _)| address != 0);
        let by_address = addresses
            .filter_map(|(address, key)| Some((address, (*by_key.get(&key)?).clone())))
            .collect();
        for thread_table_item in [16, 24, 8, 8] {
            b.skip_list(thread_table_item);
        }
        Self { table, by_address }
    }

    fn index(&self, b: &mut Bytes<'_>) -> String {
        b.uint(3)
            .checked_sub(1)
            .map(|at| self.table[at as usize].clone())
            .unwrap_or_default()
    }

    fn address(&self, address: u64) -> String {
        self.by_address.get(&address).cloned().unwrap_or_default()
    }

    fn reference(&self, b: &mut Bytes<'_>) -> String {
        match (b.u64(), b.uint(1) & 3) {
            (at, 3) => self.table[at as usize].clone(),
            (address, 2) => self.address(address),
            _ => String::new(),
        }
    }
}

/// Each location, as a zone with no times.
struct Locations {
    fixed: Vec<Zone>,
    allocated: Vec<Zone>,
}

impl Locations {
    fn read(b: &mut Bytes<'_>, strings: &Strings) -> Self {
        let location = |b: &mut Bytes<'_>| {
            let (name, function) = (strings.reference(b), strings.reference(b));
            Zone {
                is_named: !name.is_empty(),
                name: if name.is_empty() { &function } else { &name }.clone(),
                function,
                file: strings.reference(b),
                line: b.uint(4) as u32,
                colour: b.uint(4) as u32,
                ..Zone::default()
            }
        };
        let by_address: HashMap<_, _> = b.list(|b| (b.u64(), location(b))).into_iter().collect();
        let fixed = b.list(|b| by_address.get(&b.u64()).cloned().unwrap_or_default());
        let allocated = b.list(location);
        let _zone_counts = (b.skip_list(10), b.skip_list(10));
        Self { fixed, allocated }
    }

    fn zone(&self, b: &mut Bytes<'_>) -> Zone {
        match b.uint(2) as i16 {
            number @ 0.. => self.fixed.get(number as usize).cloned().unwrap_or_default(),
            number => self.allocated[!number as usize].clone(),
        }
    }
}

fn host_zones(b: &mut Bytes<'_>, strings: &Strings, locations: &Locations) -> Vec<Zone> {
    let extras = b.list(|b| (b.take(3), strings.index(b), strings.index(b), b.take(3)));
    let (total, _child_lists) = (b.u64(), b.u64());
    let mut zones = Vec::<Zone>::new();
    b.list(|b| {
        let thread = b.u64();
        b.take(21);
        let mut time = 0;
        let mut left = b.uint(4);
        let mut parents = Vec::new();
        loop {
            if left > 0 {
                let mut zone = Zone {
                    thread,
                    depth: parents.len(),
                    ..locations.zone(b)
                };
                zone.start = b.time(&mut time);
                let (_, text, name, _) = &extras[b.uint(4) as usize];
                zone.text.clone_from(text);
                if !name.is_empty() {
                    zone.name.clone_from(name);
                }
                parents.push((zones.len(), left - 1));
                zones.push(zone);
                left = b.uint(4);
            } else if let Some((parent, siblings)) = parents.pop() {
                zones[parent].end = b.time(&mut time);
                left = siblings;
            } else {
                break;
            }
        }
        let _messages_and_samples = (b.skip_list(8), b.skip_list(11), b.skip_list(11));
    });
    assert_eq!(
        zones.len() as u64,
        total,
        "the capture's count of host zones is wrong"
    );
    zones
}

fn gpu_track(b: &mut Bytes<'_>, strings: &Strings, locations: &Locations) -> GpuTrack {
    b.take(21);
    let (api, name) = (APIS[b.uint(1) as usize].to_owned(), strings.index(b));
    let _overflow_and_note_names = (b.take(8), b.skip_list(11));
    let mut zones = Vec::new();
    b.list(|b| {
        b.take(8);
        gpu_timeline(b, locations, 0, &mut 0, &mut zones);
    });
    let _notes = b.list(|b| (b.take(2), b.skip_list(16)));
    GpuTrack { name, api, zones }
}

fn gpu_timeline(
    b: &mut Bytes<'_>,
    locations: &Locations,
    depth: usize,
    time: &mut i64,
    zones: &mut Vec<Zone>,
) {
    b.list(|b| {
        let (_host_start, start, at) = (b.take(8), b.time(time), zones.len());
        zones.push(Zone {
            start,
            depth,
            ..locations.zone(b)
        });
        b.take(5);
        gpu_timeline(b, locations, depth + 1, time, zones);
        let (_host_end, end, _query) = (b.take(8), b.time(time), b.take(2));
        zones[at].end = end;
    });
}

fn plot(b: &mut Bytes<'_>, strings: &Strings) -> Option<Plot> {
    let (kind, _format, steps) = (b.uint(1), b.take(1), b.uint(1) != 0);
    let (is_filled, _colour) = (b.uint(1) != 0, b.take(4));
    let (name, _range) = (strings.address(b.u64()), b.take(24));
    let values = b.list(|b| (b.take(8), f64::from_bits(b.u64())).1);
    (kind == 0).then_some(Plot {
        name,
        steps,
        is_filled,
        values,
    })
}

fn skip_memory_and_callstacks(b: &mut Bytes<'_>) {
    let (pools, _allocations) = (b.u64(), b.u64());
    for _ in 0..pools {
        let (_name, allocations) = (b.u64(), b.u64());
        b.take(16 + 42 * allocations + 32);
    }
    let _callstacks = b.list(|b| {
        let depth = b.uint(2);
        b.take(8 * depth)
    });
    let _callstack_frames = b.list(|b| {
        let (_address, inlined) = (b.u64(), b.uint(1));
        b.take(3 + 18 * inlined)
    });
}

fn skip_to_sources(b: &mut Bytes<'_>) {
    let _image_dictionary = b.sized(4);
    let _images = b.list(|b| {
        let pixels = b.uint(2) * b.uint(2);
        b.take(1 + pixels / 2)
    });
    let _switches = (b.list(|b| (b.take(8), b.skip_list(36))), b.take(8));
    for _cpu in 0..256 {
        b.skip_list(18);
    }
    let _threads = (b.skip_list(16), b.skip_list(24));
    let _symbols = (
        b.take(16),
        b.skip_list(32),
        b.list(|b| (b.take(8), b.sized(4))),
        b.skip_list(16),
    );
    let _hardware_samples = b.list(|b| (b.take(8), [(); 6].map(|()| b.skip_list(8))));
}
