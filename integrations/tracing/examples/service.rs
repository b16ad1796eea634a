//! A small inference service: requests arrive on tokio, and their kernels run on rayon.
//!
//! ```sh
//! cargo run -p kernelscope-tracing --example service -- trace.json
//! ```
//!
//! It serves two rounds of made-up requests, traces the second, and prints its table and its metrics.

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::time::Duration;

use kernelscope::{Options, Profiler};
use rayon::prelude::*;
use tracing::Instrument;
use tracing_subscriber::prelude::*;

const HEADS: usize = 8;

/// One token, with its heads in parallel. Each head's job runs in the caller's regions.
fn attend(profiler: &Profiler, length: usize) -> f32 {
    let _attention = profiler.region("attention").zone().enter();
    let (here, head) = (profiler.context(), profiler.kernel("head"));
    let work = || {
        (0..length * 2_000)
            .map(|at| black_box(at as f32).sqrt())
            .sum::<f32>()
    };
    let heads = (0..HEADS).into_par_iter();
    heads
        .map(|_| here.run(|| head.zone().shape(&[length]).run(work)))
        .sum()
}

/// Hands a token to the pool, and waits for it without blocking tokio's thread.
async fn token(profiler: &'static Profiler, length: usize) -> f32 {
    let (here, (answer, answered)) = (profiler.context(), tokio::sync::oneshot::channel());
    rayon::spawn(move || _ = answer.send(here.run(|| attend(profiler, length))));
    answered.await.unwrap_or_default()
}

async fn generate(profiler: &'static Profiler, tokens: usize) {
    for length in 1..=tokens {
        token(profiler, length).await;
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

/// Chats have a span of `tracing`, and a batch has a visit of its own. Both become regions.
async fn serve_a_round(profiler: &'static Profiler) -> Result<(), Box<dyn Error>> {
    let chat = |_| tokio::spawn(generate(profiler, 3).instrument(tracing::info_span!("chat")));
    let chats = Vec::from_iter((0..10).map(chat));
    let batch = profiler.region("batch").zone().start();
    batch.context().wrap(generate(profiler, 5)).await;
    drop(batch);
    for chat in chats {
        chat.await?;
    }
    Ok(())
}

/// Gives what a `/metrics` route would answer.
fn serve(trace: &Path) -> Result<String, Box<dyn Error>> {
    let profiler = Profiler::install(Options::new().keep_statistics().with_env())?;
    tracing_subscriber::registry()
        .with(kernelscope_tracing::layer(profiler))
        .init();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_time()
        .build()?;

    runtime.block_on(serve_a_round(profiler))?;
    profiler.start_trace(trace)?;
    runtime.block_on(serve_a_round(profiler))?;
    // A task drops its span after it has given its result.
    drop(runtime);
    profiler.stop_trace();

    let statistics = profiler.statistics();
    eprint!("{statistics}");
    Ok(statistics.to_prometheus())
}

fn main() -> Result<(), Box<dyn Error>> {
    let trace = std::env::args_os()
        .nth(1)
        .ok_or("usage: service TRACE.json")?;
    print!("{}", serve(trace.as_ref())?);
    Ok(())
}

#[test]
fn every_request_has_its_own_launches_in_the_metrics_and_the_trace() {
    let dir = tempfile::tempdir().unwrap();
    let [trace, metrics] = ["trace.json", "metrics"].map(|name| dir.path().join(name));
    std::fs::write(&metrics, serve(&trace).unwrap()).unwrap();

    let statistics = kernelscope::global().statistics();
    let mut regions = Vec::from_iter(
        statistics
            .regions()
            .iter()
            .map(|it| (it.path().join("/"), it.count())),
    );
    regions.sort();
    let expected = [
        ("batch", 2),
        ("batch/attention", 10),
        ("chat", 20),
        ("chat/attention", 60),
    ];
    assert_eq!(
        regions,
        expected.map(|(path, visits)| (path.to_owned(), visits))
    );

    let trace: serde_json::Value = serde_json::from_slice(&std::fs::read(trace).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!(
        events
            .iter()
            .filter(|event| event["name"] == "head")
            .count(),
        35 * HEADS
    );

    let mut promtool = std::process::Command::new("promtool");
    let checked = promtool
        .args(["check", "metrics"])
        .stdin(std::fs::File::open(metrics).unwrap());
    let checked = checked.output().expect("scripts/setup installs promtool");
    assert!(checked.status.success(), "{checked:?}");
}
