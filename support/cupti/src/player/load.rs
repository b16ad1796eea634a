//! Made-up work at full speed, for the benchmarks. Its kernels take 10 ns, and have always finished.

use std::time::Instant;

use crate::driver::{DriverCall, StandIn, nvtx};

const LAUNCH_KERNEL: u32 = 307;
const LAUNCH_GRAPH: u32 = 514;
const BEGIN_CAPTURE: u32 = 539;
const END_CAPTURE: u32 = 497;

pub struct Load {
    stand_in: StandIn,
    calls: u32,
    busy_until_ns: u64,
}

impl Load {
    pub fn new(stand_in: StandIn) -> Self {
        Self {
            stand_in,
            calls: 0,
            busy_until_ns: 0,
        }
    }

    fn call(&mut self, id: u32, inside: impl FnOnce(StandIn)) {
        self.calls += 1;
        let mut call = DriverCall {
            id,
            correlation: self.calls,
            arguments: [1; 3],
            ..DriverCall::default()
        };
        self.stand_in.report_call(&mut call, 0);
        inside(self.stand_in);
        self.stand_in.report_call(&mut call, 1);
    }

    fn run(&mut self, kernels: impl Iterator<Item = (u32, u64)>) {
        let names = [
            c"_Z4gemmPKfS0_Pf",
            c"_Z7softmaxPf",
            c"_Z4normPf",
            c"_Z4geluPf",
        ];
        self.busy_until_ns = self.busy_until_ns.max((self.stand_in.now)());
        let mut record = [0; 216];
        for ((correlation, node), name) in kernels.zip(names.iter().cycle()) {
            let mut put =
                |at: usize, bytes: &[u8]| record[at..][..bytes.len()].copy_from_slice(bytes);
            put(0, &[10]);
            put(16, &self.busy_until_ns.to_le_bytes());
            self.busy_until_ns += 10;
            put(24, &self.busy_until_ns.to_le_bytes());
            put(
                48,
                [7, 64, 1, 1, 256, 1, 1]
                    .map(u32::to_le_bytes)
                    .as_flattened(),
            );
            put(92, &correlation.to_le_bytes());
            put(104, &(name.as_ptr() as u64).to_le_bytes());
            put(144, &node.to_le_bytes());
            self.stand_in.add_record(&record, 0, 0);
        }
    }

    /// Captures a graph under a range, and replays it.
    pub fn replay(&mut self, nodes: u64, replays: u64) {
        let (graph, executable) = (1 << 32, 2 << 32);
        self.call(BEGIN_CAPTURE, drop);
        nvtx(false, 9, c"layer".as_ptr() as usize, 0);
        (0..nodes)
            .for_each(|node| self.call(LAUNCH_KERNEL, |it| it.report_node(13, graph + node, 0)));
        nvtx(false, 11, 0, 0);
        self.call(END_CAPTURE, drop);
        for node in 0..nodes {
            self.stand_in.report_node(13, executable + node, 0);
            self.stand_in
                .report_node(20, executable + node, graph + node);
        }
        for _ in 0..replays {
            self.call(LAUNCH_GRAPH, drop);
            let correlation = self.calls;
            self.run((0..nodes).map(|node| (correlation, executable + node)));
        }
    }

    /// Prints the median nanoseconds of a launch call, of a push with its pop, and of two readings of the
    /// clock. The rounds are short and far apart, so that the ring never fills.
    pub fn print_costs(&mut self) {
        const COUNT: u32 = 2000;
        fn time(mut work: impl FnMut()) -> u128 {
            let start = Instant::now();
            (0..COUNT).for_each(|_| work());
            start.elapsed().as_nanos() / u128::from(COUNT)
        }
        let round = |_| {
            let launch = time(|| self.call(LAUNCH_KERNEL, drop));
            let calls = self.calls;
            self.run((calls - COUNT + 1..=calls).map(|correlation| (correlation, 0)));
            let range = time(|| {
                nvtx(false, 9, c"self_attn".as_ptr() as usize, 0);
                nvtx(false, 11, 0, 0);
            });
            let clock = time(|| _ = std::hint::black_box([Instant::now(), Instant::now()]));
            std::thread::sleep(std::time::Duration::from_millis(10));
            [launch, range, clock]
        };
        let mut rounds = Vec::from_iter((0..201).map(round));
        for (index, name) in ["launch", "range", "clock"].into_iter().enumerate() {
            println!(
                "{name} {}",
                rounds.select_nth_unstable_by_key(100, |it| it[index]).1[index]
            );
        }
    }
}
