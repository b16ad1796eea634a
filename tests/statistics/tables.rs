//! The statistics as tables.

use kernelscope::executable::{Executable, Export};
use kernelscope::{Kernel, Profiler};

use crate::profiler;
use crate::simulated::SimulatedDevice;

fn kernel_at(profiler: &Profiler, name: &str, path: &str) -> Kernel {
    let executable = Executable::builder().export(Export::new(name).at(path, 12));
    profiler.load("m", &executable.build()).by_ordinal(0)
}

#[test]
fn rows_are_sorted_and_aligned_with_their_shapes_under_them() {
    let profiler = profiler();
    let mut device = SimulatedDevice::named("q", &profiler);
    let quick = kernel_at(&profiler, "quick", "src/k.rs").zone();
    device.run(quick.shape(&[8]).flops(5_000).bytes(1), 250);
    device.run(quick.shape(&[4]), 100);
    device.run(profiler.kernel("slow"), 1_500_000_000);
    let expected = "\
kernel (device time)  count  total   share   mean    min    p50    p99    max  GFLOP/s  GB/s
slow                      1  1.50s  100.0%  1.50s  1.50s  1.50s  1.50s  1.50s        -     -
quick                     2  350ns    0.0%  175ns  100ns  100ns  250ns  250ns     20.0  0.00
  8                       1  250ns    0.0%  250ns  250ns  250ns  250ns  250ns     20.0  0.00
  4                       1  100ns    0.0%  100ns  100ns  100ns  100ns  100ns        -     -

kernel  source
quick   src/k.rs:12
";
    assert_eq!(profiler.statistics().to_string(), expected);
}

#[test]
fn any_name_fits_120_columns_or_else_stays_whole_on_one_line() {
    let profiler = profiler();
    let mut device = SimulatedDevice::named("q", &profiler);
    let long = "x".repeat(1_000);
    let zone = kernel_at(&profiler, &long, &long).zone();
    device.run(zone.flops(u64::MAX).bytes(u64::MAX), 999_999);
    device.run(profiler.kernel("a\"b\n\x1b[2J\u{202e}"), 1);
    let statistics = profiler.statistics();
    let (narrow, whole) = (statistics.to_string(), format!("{statistics:#}"));
    assert!(narrow.lines().all(|line| line.chars().count() <= 120));
    let row = whole.lines().find(|line| line.starts_with(&long));
    assert!(row.unwrap().contains("1.00ms"), "{whole}");
    for table in [narrow, whole] {
        assert!(table.contains(r#"a"b\n\u{1b}[2J\u{202e}"#), "{table}");
    }
}
