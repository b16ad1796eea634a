//! Runs a job on this thread.
//!
//! A kernel does not check its buffers, and no executable records their sizes. So each binding
//! lies between pages that fault, and what those cannot catch is found by trial dispatches.

mod fault;
mod guarded;

use anyhow::{Context, Result, bail};
use kernelscope::Profiler;
use kernelscope::run::cpu::{Binding, Dispatch, Library, Loader};

use super::job::Job;
use fault::ADVICE;
use guarded::GuardedBuffer;

/// Dispatches the job, and leaves each binding's last contents in `buffers`.
pub fn run(profiler: &Profiler, job: &Job, buffers: &mut [Vec<u8>]) -> Result<()> {
    let guarded = buffers.iter().map(|data| GuardedBuffer::new(data.len()));
    let mut guarded = (guarded.collect::<Result<Vec<_>, _>>()).context("cannot map a binding")?;
    let _trap = fault::Trap::set(&guarded);
    let loader = Loader::new().verify(job.verify);
    // SAFETY: the user asked for this file's code to be run.
    let library =
        unsafe { loader.load(profiler, job.identifier, job.bytes) }.map_err(|error| match error
            .to_string()
            .starts_with("verification failed")
        {
            true => anyhow::anyhow!("{error} (--no-verify runs it anyway)"),
            false => error.into(),
        })?;

    let mut runner = Runner {
        profiler,
        library: &library,
        job,
        inputs: buffers,
        guarded: &mut guarded,
    };
    if job.repeat == 0 {
        return runner.run(Pass::Check);
    }
    runner.check_short_reads()?;
    runner.run(Pass::Recorded)?;
    for (buffer, guarded) in buffers.iter_mut().zip(&guarded) {
        buffer.copy_from_slice(guarded.data());
    }
    Ok(())
}

/// Ends the process with a message and status 1 if `work` crashes.
pub fn reporting_crashes<R>(work: impl FnOnce() -> R) -> R {
    let _trap = fault::Trap::set(&[]);
    work()
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Recorded,
    /// A dispatch of no workgroups, which only has its arguments checked.
    Check,
    /// One hidden dispatch, with other bytes than usual around this binding.
    Trial(Option<usize>),
}

struct Runner<'a> {
    profiler: &'a Profiler,
    library: &'a Library,
    job: &'a Job<'a>,
    inputs: &'a [Vec<u8>],
    guarded: &'a mut [GuardedBuffer],
}

impl Runner<'_> {
    /// Alignment leaves up to 63 bytes between a binding and the page that faults. A kernel that
    /// reads them gives itself away by a result that depends on what they hold.
    fn check_short_reads(&mut self) -> Result<()> {
        let padded = (0..self.guarded.len()).filter(|&index| self.guarded[index].is_padded());
        let padded: Vec<_> = padded.collect();
        if padded.is_empty() {
            return Ok(());
        }
        self.run(Pass::Trial(None))?;
        let usual: Vec<_> = self.guarded.iter().map(|b| b.data().to_vec()).collect();
        for index in padded {
            self.run(Pass::Trial(Some(index)))?;
            if !self.guarded.iter().map(GuardedBuffer::data).eq(&usual) {
                let bytes = self.inputs[index].len();
                bail!("the kernel read past the end of binding {index} ({bytes} bytes): {ADVICE}");
            }
        }
        Ok(())
    }

    /// Starts from the inputs, and fails if the kernel wrote next to a binding.
    fn run(&mut self, pass: Pass) -> Result<()> {
        // As floats these are a NaN and a small number, so few kernels treat them alike.
        let padding = |index| match pass == Pass::Trial(Some(index)) {
            true => 0x3c,
            false => 0xff,
        };
        for (index, (buffer, input)) in self.guarded.iter_mut().zip(self.inputs).enumerate() {
            buffer.reset(input, padding(index));
        }

        let buffers = self.guarded.iter_mut();
        let bindings: Vec<_> = buffers.map(|b| Binding::new(b.data_mut())).collect();
        let [x, y, z] = self.job.workgroups;
        let x = if pass == Pass::Check { 0 } else { x };
        let dispatch = Dispatch::new([x, y, z])
            .constants(self.job.constants)
            .bindings(&bindings);
        let (dispatch, repeat) = match pass {
            Pass::Recorded => (dispatch, self.job.repeat),
            Pass::Check | Pass::Trial(_) => (dispatch.unrecorded(), 1),
        };
        for _ in 0..repeat {
            // SAFETY: the user vouches for the kernel. If they got a size wrong, it meets padding
            // that we own, or a guard page, where the trap ends the process.
            unsafe { self.library.dispatch(self.job.ordinal, &dispatch) }?;
            if pass == Pass::Recorded {
                self.job.end_round(self.profiler);
            }
        }

        for (index, buffer) in self.guarded.iter().enumerate() {
            if !buffer.is_padded_with(padding(index)) {
                let bytes = buffer.data().len();
                bail!("the kernel wrote outside binding {index} ({bytes} bytes): {ADVICE}");
            }
        }
        Ok(())
    }
}
