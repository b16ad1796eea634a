//! Plays a tape. `tests/fixtures/cupti/README.md` describes its lines.

use std::collections::HashMap;
use std::ffi::CString;
use std::io::{BufRead, BufReader, Read};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::Value;

use crate::driver::{self, DriverCall, StandIn, nvtx};

/// The device begins a buffer's work this long after the buffer's line is played.
const LATENCY_NS: u64 = 1_000_000;

fn number(line: &Value, key: &str) -> u64 {
    line[key].as_u64().unwrap_or(0)
}

fn c_string(text: &Value) -> CString {
    CString::new(text.as_str().unwrap_or_default()).unwrap()
}

/// Plays each line on the thread that it names, one after another, and waits for the device.
pub fn play(stand_in: StandIn, path: &str) {
    let file = std::fs::File::open(path).unwrap();
    let text: Box<dyn Read> = match path.ends_with(".gz") {
        true => Box::new(flate2::read::GzDecoder::new(file)),
        false => Box::new(file),
    };
    let mut device = Device {
        stand_in,
        busy_until_ns: 0,
    };
    let (mut threads, (played, has_played)) = (HashMap::new(), mpsc::channel());
    for line in BufReader::new(text).lines() {
        let line: Value = serde_json::from_str(&line.unwrap()).unwrap();
        match line["is"].as_str().unwrap() {
            "buffer" => device.run(&line),
            "idle" => device.wait(Duration::from_millis(number(&line, "ms"))),
            _ => {
                let thread = threads.entry(number(&line, "thread")).or_insert_with(|| {
                    let ((sender, lines), played) = (mpsc::channel(), played.clone());
                    let mut thread = Thread {
                        stand_in,
                        scratch: 0,
                    };
                    std::thread::spawn(move || {
                        for line in lines {
                            thread.play(&line);
                            played.send(()).unwrap();
                        }
                    });
                    sender
                });
                thread.send(line).unwrap();
                has_played.recv_timeout(Duration::from_secs(120)).unwrap();
            }
        }
    }
    device.wait(Duration::ZERO);
}

struct Device {
    stand_in: StandIn,
    busy_until_ns: u64,
}

impl Device {
    /// The records keep their durations and the gaps between them. One with no times never finishes.
    fn run(&mut self, line: &Value) {
        let records = line["records"].as_array().unwrap().iter().map(|record| {
            let mut bytes = hex::decode(record["hex"].as_str().unwrap()).unwrap();
            if let Some(at) = record["name_at"].as_u64() {
                let name = c_string(&record["name"]).into_raw() as u64;
                bytes[at as usize..][..8].copy_from_slice(&name.to_le_bytes());
            }
            let time = |at: usize| u64::from_le_bytes(*bytes[at..].first_chunk().unwrap());
            let times =
                matches!(number(record, "kind"), 1 | 2 | 10 | 22).then(|| [time(16), time(24)]);
            (bytes, times)
        });
        let (records, now_ns) = (Vec::from_iter(records), (self.stand_in.now)());
        let starts = records.iter().filter_map(|(_, times)| Some((*times)?[0]));
        let first_ns = starts.filter(|&it| it > 0).min().unwrap_or(0);
        let begin_ns = self.busy_until_ns.max(now_ns + LATENCY_NS);
        (self.stand_in.drop)(number(line, "dropped") as usize);
        for (mut bytes, times) in records {
            let end_ns = match times {
                None => 0,
                Some([0, _]) if line["is_spoiled"] == true => 0,
                Some([0, _]) => u64::MAX,
                Some(times) => {
                    let times = times.map(|it| it + begin_ns - first_ns);
                    bytes[16..32].copy_from_slice(times.map(u64::to_le_bytes).as_flattened());
                    self.busy_until_ns = self.busy_until_ns.max(times[1]);
                    times[1]
                }
            };
            self.stand_in.add_record(&bytes, end_ns, now_ns);
        }
    }

    fn wait(&self, longer: Duration) {
        let left_ns = self.busy_until_ns.saturating_sub((self.stand_in.now)());
        std::thread::sleep(Duration::from_nanos(left_ns) + longer);
    }
}

struct Thread {
    stand_in: StandIn,
    scratch: u64,
}

impl Thread {
    fn play(&mut self, line: &Value) {
        let id = number(line, "id") as u32;
        match line["is"].as_str().unwrap() {
            "start" => driver::initialise(),
            "nvtx" => driver::initialise_nvtx(),
            "call" => self.call(line),
            "push" => push(line),
            "pop" if line["function"] == "RangePop" => _ = nvtx(false, 11, 0, 0),
            "pop" => _ = nvtx(true, 5, domain(line), 0),
            "node" => {
                (self.stand_in).report_node(id, number(line, "node"), number(line, "original"))
            }
            "module" | "unload" => {
                // A cubin that the tape did not keep is played as bytes that are no cubin.
                let cubin = line["hex"].as_str().map(|it| hex::decode(it).unwrap());
                let mut cubin = cubin.unwrap_or(number(line, "bytes").to_le_bytes().into());
                let module = [
                    number(line, "module"),
                    cubin.len() as u64,
                    cubin.as_ptr() as u64,
                ];
                self.stand_in.report_resource(id, &module);
                cubin.fill(0xee);
            }
            "subscribe" => self.stand_in.subscribe(),
            "disable" => _ = (self.stand_in.disable)(10),
            "fork" => fork(line),
            other => panic!("a tape has no line `{other}`"),
        }
    }

    fn call(&mut self, line: &Value) {
        let mut call = DriverCall {
            id: number(line, "id") as u32,
            correlation: number(line, "correlation") as u32,
            arguments: [0, 1, 2].map(|index| line["arguments"][index].as_u64().unwrap_or(0)),
            result: number(line, "result") as u32,
            scratch: self.scratch,
        };
        let made = number(line, "made");
        if made != 0 {
            call.arguments[0] = &raw const made as u64;
        }
        self.stand_in.report_call(&mut call, number(line, "site"));
        self.scratch = call.scratch;
    }
}

fn domain(line: &Value) -> usize {
    let name = line["domain"]
        .is_string()
        .then(|| c_string(&line["domain"]));
    name.map_or(0, |name| nvtx(true, 12, name.as_ptr() as usize, 0))
}

fn push(line: &Value) {
    let (text, domain) = (c_string(&line["text"]), domain(line));
    let wide = Vec::from_iter(text.to_str().unwrap().chars().chain(['\0']));
    let kind = number(line, "type");
    let message = match kind {
        2 => wide.as_ptr() as usize,
        3 => nvtx(true, 10, domain, text.as_ptr() as usize),
        _ => text.as_ptr() as usize,
    };
    let attributes = [3 | 48 << 16, 0, 0, 0, kind, message as u64];
    match line["function"].as_str().unwrap() {
        "RangeStartA" => nvtx(false, 5, message, 0),
        "DomainRangeStartEx" => nvtx(true, 2, domain, attributes.as_ptr() as usize),
        "RangePushEx" => nvtx(false, 8, attributes.as_ptr() as usize, 0),
        "RangePushA" => nvtx(false, 9, message, 0),
        "RangePushW" => nvtx(false, 10, message, 0),
        _ => nvtx(true, 4, domain, attributes.as_ptr() as usize),
    };
}

/// The child visits the line's range, and leaves through `exit`.
fn fork(line: &Value) {
    // SAFETY: the player's other threads are waiting, and hold no lock that the child needs.
    unsafe {
        let (child, mut status) = (libc::fork(), 0);
        if child == 0 {
            push(line);
            nvtx(false, 11, 0, 0);
            libc::exit(0);
        }
        assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
    }
}
