//! `workload tiny LENGTH` or `workload inference`: runs a round for each line of input, and prints
//! its nanoseconds. `overhead` has two builds of this take turns, one with `profile` off.

fn main() {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let mut workload = match &args[..] {
        [name, length] if name == "tiny" => {
            benches::workloads::tiny(length.parse().expect("a length"))
        }
        [name] if name == "inference" => benches::workloads::inference(),
        _ => panic!("usage: workload tiny LENGTH | workload inference"),
    };
    for _ in std::io::stdin().lines() {
        println!("{}", workload().as_nanos());
    }
}
