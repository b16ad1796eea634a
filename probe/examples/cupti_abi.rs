//! Prints what the probe assumes of CUPTI's headers, for `scripts/cupti-check`.

fn main() {
    #[cfg(target_os = "linux")]
    {
        use kernelscope_probe::cuda::abi::{CONSTANTS, FIELDS};
        for it in FIELDS {
            println!(
                "field {} {} {} {}",
                it.structure, it.name, it.offset, it.size
            );
        }
        for (name, value) in CONSTANTS {
            println!("constant {name} {value}");
        }
    }
}
