//! Traces in the form that PyTorch's profiler writes, of programs whose steps and gaps are known.

use serde_json::{Value, json};

use crate::Desk;

/// A time in 2022, in nanoseconds. As microseconds it has too many digits for a float.
const EPOCH_NS: u64 = 1_661_938_466_000_000_000;

/// A program with one thread and one GPU. Its calls take 2 us, and a kernel starts 3 us after its call
/// has returned, or when its stream is free.
#[derive(Default)]
pub struct Program {
    events: Vec<String>,
    /// The host's time, in microseconds.
    pub now: u64,
    streams_free_at: [u64; 4],
    calls: u64,
}

impl Program {
    /// Adds an event whose times are in nanoseconds.
    pub fn event(
        &mut self,
        category: &str,
        name: &str,
        ns: [u64; 2],
        [pid, tid]: [usize; 2],
        args: Value,
    ) {
        let [ts, dur] =
            [EPOCH_NS + ns[0], ns[1]].map(|ns| format!("{}.{:03}", ns / 1000, ns % 1000));
        let name = Value::from(name);
        self.events.push(format!(
            r#"{{"ph": "X", "cat": "{category}", "name": {name}, "pid": {pid}, "tid": {tid}, "ts": {ts}, "dur": {dur}, "args": {args}}}"#
        ));
    }

    /// Makes a call that takes `us`, and gives its correlation id.
    pub fn call(&mut self, name: &str, us: u64) -> u64 {
        self.calls += 1;
        let args = json!({"correlation": self.calls});
        self.event(
            "cuda_runtime",
            name,
            [self.now * 1000, us * 1000],
            [77, 77],
            args,
        );
        self.now += us;
        self.calls
    }

    fn enqueue(&mut self, category: &str, name: &str, stream: usize, us: u64, mut args: Value) {
        let call = if category == "kernel" {
            "cudaLaunchKernel"
        } else {
            "cudaMemcpyAsync"
        };
        args["correlation"] = self.call(call, 2).into();
        let start = self.streams_free_at[stream].max(self.now + 3);
        self.streams_free_at[stream] = start + us;
        self.event(category, name, [start * 1000, us * 1000], [0, stream], args);
    }

    pub fn launch_on(&mut self, stream: usize, kernel: &str, us: u64) {
        self.enqueue("kernel", kernel, stream, us, json!({"grid": [8, 1, 1]}));
    }

    pub fn launch(&mut self, kernel: &str, us: u64) {
        self.launch_on(0, kernel, us);
    }

    pub fn copy(&mut self, bytes: u64, us: u64) {
        self.enqueue(
            "gpu_memcpy",
            "Memcpy DtoH (Device -> Pinned)",
            0,
            us,
            json!({"bytes": bytes}),
        );
    }

    /// Waits until the device is idle.
    pub fn wait(&mut self) {
        let idle_at = self.streams_free_at.into_iter().max().unwrap();
        self.call(
            "cudaDeviceSynchronize",
            idle_at.saturating_sub(self.now).max(2),
        );
    }

    pub fn annotate(&mut self, name: &str, inside: impl FnOnce(&mut Self)) {
        let start = self.now;
        inside(self);
        let times = [start * 1000, (self.now - start) * 1000];
        self.event("user_annotation", name, times, [77, 77], json!({}));
    }

    /// One pass of a model with four layers, in 22 launches. A layer has three products of one grid, and
    /// the pass takes 600 us with products of the plain sizes.
    pub fn pass(&mut self, product: &str, scale: u64) {
        self.launch("embed", 20);
        for _ in 0..4 {
            self.launch("norm", 10);
            [20, 30]
                .iter()
                .for_each(|us| self.launch(product, us * scale));
            self.launch("attend", 15);
            self.launch(product, 60 * scale);
        }
        self.launch("logits", 40);
    }

    /// A pass, a copy of 10 us, a wait, and 95 us in the region `sample`. With the next launch, the
    /// device is idle for 100 us, and a token takes 710.
    pub fn token(&mut self, product: &str, scale: u64) {
        self.pass(product, scale);
        self.copy(4096, 10);
        self.wait();
        self.annotate("sample", |program| program.now += 95);
    }

    /// A prefill and `tokens` more.
    pub fn request(&mut self, tokens: usize) {
        self.token("matmul", 10);
        (0..tokens).for_each(|_| self.token("matvec", 1));
    }

    /// As in a real file, the events are in no order of time.
    pub fn trace(&self) -> String {
        let mut events = self.events.clone();
        events.sort();
        let devices = json!([{"id": 0, "name": "NVIDIA H100"}]);
        format!(
            "{{\"schemaVersion\": 1, \"deviceProperties\": {devices},\n\"traceEvents\": [\n{}\n], \"traceName\": \"t\"}}",
            events.join(",\n")
        )
    }

    /// A desk on which the trace is `trace.json`.
    pub fn saved(&self) -> Desk {
        let desk = Desk::new();
        desk.write("trace.json", self.trace());
        desk
    }
}

/// The trace of what `run` does, as the file `trace.json`.
pub fn traced(run: impl FnOnce(&mut Program)) -> Desk {
    let mut program = Program::default();
    run(&mut program);
    program.saved()
}
