//! Embeds sentences with all-MiniLM-L6-v2, and shows where the time went.

mod cuda;
mod model;
mod vulkan;

use std::io::{Write, stdout};
use std::num::NonZeroU64;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use encoder::{Cpu, Encoder};
use kernelscope::{Counter, Options, Profiler};

use model::Model;

const SAMPLES: [&str; 4] = [
    "A profiler shows which kernel is slow.",
    "Use a tracing tool to find the GPU function that takes the most time.",
    "The soup needs a little more salt.",
    "After the rain had stopped we walked down to the harbour, where the boats were coming in one \
     by one, and bought two fish and a loaf of bread for a late supper on the sea wall.",
];
const DEMONSTRATION: Duration = Duration::from_secs(2);

/// Embeds sentences with all-MiniLM-L6-v2, and shows where the time went.
///
/// Build it with `--features profile`, or `measure` to leave Tracy out. KERNELSCOPE_* variables set the profiler's options.
#[derive(Parser)]
struct Arguments {
    /// What to embed [default: four samples]
    sentences: Vec<String>,
    /// A directory with model.safetensors and tokenizer.json, or a Hugging Face name such as
    /// sentence-transformers/all-MiniLM-L6-v2 [default: seeded random weights]
    #[arg(long, value_name = "DIR|NAME")]
    model: Option<String>,
    /// Where the kernels run
    #[arg(long, value_enum, ignore_case = true, default_value = "cpu")]
    device: DeviceName,
    /// How often to embed each sentence [default: once with --model, else for two seconds]
    #[arg(long, value_name = "N")]
    repeat: Option<NonZeroU64>,
    /// Print the token ids and the embeddings as JSON
    #[arg(long)]
    json: bool,
    /// Run on the CPU too, and fail if the results differ
    #[arg(long)]
    check: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum DeviceName {
    Cpu,
    Vulkan,
    Cuda,
}

fn main() -> ExitCode {
    let outcome = run(Arguments::parse());
    let outcome = outcome.inspect_err(|error| eprintln!("encoder: {error:#}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(mut arguments: Arguments) -> Result<()> {
    let profiler = &Profiler::new(Options::new().stats("-").with_env())?;
    for counter in profiler.counters() {
        let gives = match counter {
            Counter::Invocations => DeviceName::Vulkan,
            _ => DeviceName::Cpu,
        };
        ensure!(
            arguments.device == gives,
            "the counter `{counter}` is not available on this device: vulkan has `invocations`, and cpu the others"
        );
    }

    if arguments.sentences.is_empty() {
        arguments.sentences = SAMPLES.map(String::from).into();
    }
    let model = match &arguments.model {
        Some(name) => Model::open(name.trim(), &arguments.sentences)?,
        None => {
            eprintln!(
                "Seeded random weights in all-MiniLM-L6-v2's shapes: the timings are real, the embeddings mean nothing."
            );
            eprintln!("For the real model, add --model sentence-transformers/all-MiniLM-L6-v2");
            Model::seeded(&arguments.sentences)
        }
    };
    let Model { weights, tokens } = &model;
    let mut encoder = match arguments.device {
        DeviceName::Cpu => Encoder::new(profiler, weights, Cpu::new(profiler, weights)),
        DeviceName::Vulkan => {
            Encoder::new(profiler, weights, vulkan::Vulkan::new(profiler, weights)?)
        }
        DeviceName::Cuda => Encoder::new(profiler, weights, cuda::Cuda::new(profiler, weights)?),
    };
    // The set-up is frame 0. A frame that ends during a pause is not counted in the statistics.
    profiler.pause();
    profiler.frame();
    profiler.resume();

    let (start, mut rounds) = (Instant::now(), 0);
    let embeddings = loop {
        let embeddings = embed_all(&mut encoder, tokens)?;
        rounds += 1;
        let enough = arguments.model.is_some() || start.elapsed() > DEMONSTRATION;
        if arguments
            .repeat
            .map_or(enough, |repeat| rounds == repeat.get())
        {
            break embeddings;
        }
    };
    let inferences = rounds * tokens.len() as u64;
    eprintln!("{inferences} inferences in {:.2?}.", start.elapsed());

    if arguments.json {
        let json = serde_json::json!({ "tokens": tokens, "embeddings": embeddings });
        writeln!(stdout(), "{json}")?;
    } else if arguments.model.is_some() {
        print_similarities(&arguments.sentences, &embeddings)?;
    }
    if arguments.check {
        check(&model, &embeddings)?;
    }
    drop(encoder);
    profiler.finish();
    if !kernelscope::ENABLED {
        eprintln!(
            "Nothing was profiled: build with --features profile or measure for the per-kernel table."
        );
    }
    Ok(())
}

fn embed_all(encoder: &mut Encoder, tokens: &[Vec<u32>]) -> Result<Vec<Vec<f32>>> {
    tokens.iter().map(|ids| encoder.embed(ids)).collect()
}

/// Embeddings have unit length.
fn cosine(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn print_similarities(sentences: &[String], embeddings: &[Vec<f32>]) -> Result<()> {
    let mut out = stdout().lock();
    let numbers: String = (1..=sentences.len()).map(|n| format!("{n:7}")).collect();
    writeln!(out, "Cosine similarity:\n   {numbers}")?;
    for (number, (sentence, a)) in (1..).zip(sentences.iter().zip(embeddings)) {
        let row: String = embeddings
            .iter()
            .map(|b| format!("{:7.3}", cosine(a, b)))
            .collect();
        writeln!(out, "{number:3}{row}  {sentence:?}")?;
    }
    Ok(())
}

fn check(model: &Model, embeddings: &[Vec<f32>]) -> Result<()> {
    // A profiler of its own keeps the reference out of the statistics.
    let (profiler, weights) = (&Profiler::new(Options::new())?, &model.weights);
    let mut cpu = Encoder::new(profiler, weights, Cpu::new(profiler, weights));
    let expected = embed_all(&mut cpu, &model.tokens)?;
    let cosines = expected.iter().zip(embeddings).map(|(a, b)| cosine(a, b));
    let least = cosines.min_by(f32::total_cmp).unwrap_or_default();
    let pairs = expected.iter().flatten().zip(embeddings.iter().flatten());
    let worst = pairs
        .map(|(a, b)| (a - b).abs())
        .max_by(f32::total_cmp)
        .unwrap_or_default();
    let measures = format!("least cosine {least:.6}, largest difference {worst:.1e}");
    // Over 384 elements, this bound keeps the cosine above 0.99999.
    ensure!(worst < 1e-4, "differs from the CPU: {measures}");
    eprintln!("Matches the CPU: {measures}");
    Ok(())
}
