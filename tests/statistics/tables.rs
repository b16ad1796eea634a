//! The statistics as tables.

use std::time::Duration;

use kernelscope::executable::{Executable, Export};
use kernelscope::sink::Statistics;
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

#[test]
fn launches_outside_all_regions_get_a_row_so_that_the_regions_add_up() {
    let profiler = profiler();
    let (kernel, mut device) = (profiler.kernel("k"), SimulatedDevice::named("q", &profiler));
    let [outer, inner] = ["outer", "inner"].map(|name| profiler.kernel(name).zone());
    profiler.region("r").zone().run(|| {
        device.run(kernel, 300);
        outer.run(|| inner.run(|| std::thread::sleep(Duration::from_millis(1))));
    });
    let rows = || {
        let tables = profiler.statistics().to_string();
        let rows = tables
            .lines()
            .filter(|it| it.starts_with("r ") || it.starts_with("(no region)"));
        Vec::from_iter(rows.map(String::from))
    };
    assert_eq!(rows().len(), 1, "{:?}", rows());

    device.run(kernel, 700);
    inner.run(|| std::thread::sleep(Duration::from_millis(1)));
    let rows = rows();
    assert!(
        rows[0].contains(" 300ns ") && rows[1].contains(" 700ns "),
        "{rows:?}"
    );
    let shares = rows
        .iter()
        .flat_map(|row| row.split(' ').filter_map(|it| it.strip_suffix('%')));
    let shares = Vec::from_iter(shares.map(|share| share.parse::<f64>().unwrap()));
    assert!(
        shares[1] > 0.0 && (shares[0] + shares[1] - 100.0).abs() < 0.11,
        "{rows:?}"
    );
}

#[test]
fn a_kernel_whose_launches_may_have_overlapped_is_marked_also_after_a_merge() {
    let profiler = profiler();
    let mut device = SimulatedDevice::named("q", &profiler);
    device.run(profiler.kernel("racing"), 20);
    device.run(profiler.kernel("alone"), 10);
    let mut marked = profiler.statistics();
    assert!(!marked.to_string().contains('*') && !marked.to_json().contains("overlapped"));
    marked.kernels[0].overlapped = 1;
    let merged = Statistics::merge([profiler.statistics(), marked.clone(), marked]);
    assert_eq!(crate::json(&merged)["kernels"][0]["overlapped"], 2);
    let tables = merged.to_string();
    let starred = Vec::from_iter(tables.lines().filter(|line| line.contains('*')));
    assert!(
        matches!(starred[..], [row, note] if row.starts_with("racing") && note.starts_with("* Some")),
        "{tables}"
    );
}
