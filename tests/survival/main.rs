//! A profiled program ends as it would unprofiled, and what was measured outlives it.
//!
//! These programs need a `main` of their own, so this has no test harness. It starts a copy of itself
//! for each, without a viewer and, where Tracy is built, with one. Arguments choose cases by name.

mod case;
mod endings;
mod files;
mod limits;
mod processes;

use std::process::ExitCode;
use std::sync::Mutex;

use case::{CASE, Trial};

fn main() -> ExitCode {
    let cases = [
        endings::CASES,
        processes::CASES,
        files::CASES,
        limits::CASES,
    ]
    .concat();
    if let Ok(name) = std::env::var(CASE) {
        let case = cases.iter().find(|case| case.name == name);
        (case.expect("the case exists").program)();
        return ExitCode::SUCCESS;
    }

    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|it| !it.starts_with('-'))
        .collect();
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|it| name.contains(it));
    let viewers = &[false, true][..1 + usize::from(cfg!(feature = "profile"))];
    let trials = cases.iter().filter(|case| is_wanted(case.name));
    let trials = Mutex::new(trials.flat_map(|case| viewers.iter().map(move |&it| (case, it))));
    let work = || {
        let mut failures = 0;
        while let Some((case, has_viewer)) = { trials.lock().unwrap().next() } {
            let name = case.name;
            let passed = std::panic::catch_unwind(|| (case.check)(Trial { name, has_viewer }));
            let viewer = if has_viewer { "with" } else { "without" };
            let verdict = passed.as_ref().map_or("FAILED", |()| "ok");
            println!("test {name}, {viewer} a viewer ... {verdict}");
            failures += usize::from(passed.is_err());
        }
        failures
    };
    let failures: usize = std::thread::scope(|scope| {
        let workers = [(); 4].map(|()| scope.spawn(work));
        workers.into_iter().map(|it| it.join().unwrap()).sum()
    });
    println!("{failures} failed");
    ExitCode::from(u8::from(failures > 0))
}
