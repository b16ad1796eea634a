//! Reads the recorded tapes, and writes made-up ones.

use std::io::BufReader;
use std::path::Path;

use serde_json::{Value, json};

use crate::rig::FIXTURES;

pub const LAUNCH: u32 = 307;
pub const LOAD_MODULE: u32 = 19;
pub const UNLOAD_MODULE: u32 = 22;
pub const GET_FUNCTION: u32 = 23;
pub const WAIT: u32 = 126;
pub const BEGIN_CAPTURE: u32 = 539;
pub const END_CAPTURE: u32 = 497;
pub const LAUNCH_GRAPH: u32 = 514;
pub const UPDATE_GRAPH: u32 = 696;

pub struct Tape {
    pub lines: Vec<Value>,
    /// That of the latest call.
    pub correlation: u32,
}

impl Tape {
    pub fn recorded(name: &str) -> Self {
        let file = std::fs::File::open(format!("{FIXTURES}/{name}.jsonl.gz")).unwrap();
        let text = BufReader::new(flate2::read::GzDecoder::new(file));
        let lines = serde_json::Deserializer::from_reader(text).into_iter();
        Self {
            lines: lines.map(Result::unwrap).collect(),
            correlation: 0,
        }
    }

    /// A program that has used NVTX and started the driver.
    pub fn new() -> Self {
        let lines = vec![json!({"is": "nvtx"}), json!({"is": "start"})];
        Self {
            lines,
            correlation: 0,
        }
    }

    pub fn save(&self, path: &Path) {
        let lines = self.lines.iter().map(|line| format!("{line}\n"));
        std::fs::write(path, String::from_iter(lines)).unwrap();
    }

    pub fn add(&mut self, line: Value) -> &mut Self {
        self.lines.push(line);
        self
    }

    /// Waits for the device, and then so long that even a busy machine has flushed CUPTI.
    pub fn idle(&mut self) -> &mut Self {
        self.add(json!({"is": "idle", "ms": 2000}))
    }

    pub fn push(&mut self, text: &str) -> &mut Self {
        self.add(json!({"is": "push", "function": "RangePushA", "text": text}))
    }

    pub fn pop(&mut self) -> &mut Self {
        self.add(json!({"is": "pop", "function": "RangePop"}))
    }

    /// A call whose exit has the fields of `outcome`, with `inside` between its entry and its exit.
    pub fn call_with(
        &mut self,
        id: u32,
        arguments: &[u64],
        inside: &[Value],
        mut outcome: Value,
    ) -> &mut Self {
        self.correlation += 1;
        let entry = json!({"is": "call", "id": id, "correlation": self.correlation, "arguments": arguments});
        outcome["site"] = 1.into();
        outcome
            .as_object_mut()
            .unwrap()
            .extend(entry.as_object().unwrap().clone());
        self.add(entry).lines.extend_from_slice(inside);
        self.add(outcome)
    }

    pub fn call(&mut self, id: u32, arguments: &[u64]) -> &mut Self {
        self.call_with(id, arguments, &[], json!({}))
    }

    /// A launch of the function with this handle, and its record.
    pub fn launch(&mut self, function: u64, name: &str) -> &mut Self {
        self.call(LAUNCH, &[function]).run(name, |_| ())
    }

    /// The record of a kernel of 1,000 ns from the latest call, on stream 7, after `change`.
    pub fn run(&mut self, name: &str, change: impl FnOnce(&mut KernelBytes)) -> &mut Self {
        let mut bytes = KernelBytes([0; 216]);
        bytes.put(0, [10]).times(5000, 6000).put(48, [7]);
        bytes.put(92, self.correlation.to_le_bytes());
        change(&mut bytes);
        let record = json!({"kind": 10, "hex": hex::encode(bytes.0), "name_at": 104, "name": name});
        self.add(json!({"is": "buffer", "records": [record]}))
    }

    /// Puts the latest `count` records into one buffer, in which they keep the gaps between them.
    pub fn join_buffers(&mut self, count: usize) {
        let lines = self.lines.drain(self.lines.len() - count..);
        let records = Vec::from_iter(lines.map(|mut line| line["records"][0].take()));
        self.add(json!({"is": "buffer", "records": records}));
    }

    /// The first cubin with lines on this tape, as the line that loads it.
    pub fn cubin(&self) -> Value {
        let mut line = self
            .lines
            .iter()
            .find(|line| line["hex"].is_string())
            .unwrap()
            .clone();
        line["thread"] = 0.into();
        line
    }
}

pub struct KernelBytes([u8; 216]);

impl KernelBytes {
    fn put<const N: usize>(&mut self, at: usize, bytes: [u8; N]) -> &mut Self {
        self.0[at..][..N].copy_from_slice(&bytes);
        self
    }

    pub fn times(&mut self, start: u64, end: u64) -> &mut Self {
        self.put(16, start.to_le_bytes()).put(24, end.to_le_bytes())
    }

    pub fn on(&mut self, device: u8, stream: u32) {
        self.put(40, [device]).put(48, stream.to_le_bytes());
    }

    pub fn node(&mut self, id: u64) {
        self.put(144, id.to_le_bytes());
    }
}
