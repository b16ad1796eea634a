//! Stream capture, its modes, and graphs.

use crate::state::*;

const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

impl Driver {
    /// Invalidates the captures that `conflicts` picks. If there are any, fails with `code`.
    pub fn invalidate(
        &mut self,
        code: Code,
        conflicts: impl Fn(&Stream, &Capture) -> bool,
    ) -> Result {
        let mut result = Ok(());
        for stream in self.streams.values_mut() {
            let hit = (stream.capture.as_ref()).is_some_and(|capture| conflicts(stream, capture));
            if hit && let Some(capture) = &mut stream.capture {
                capture.invalidated = true;
                result = Err(code);
            }
        }
        result
    }

    /// Applies the thread's capture mode to a call that is unsafe during a capture.
    pub fn potentially_unsafe(&mut self) -> Result {
        let (mode, thread) = (CAPTURE_MODE.get(), self.thread());
        self.invalidate(STREAM_CAPTURE_UNSUPPORTED, |_, capture| {
            let own = capture.thread == thread && capture.mode != RELAXED;
            mode != RELAXED && (own || mode == GLOBAL && capture.mode == GLOBAL)
        })
    }

    /// Resolves a stream that is about to be given work.
    pub fn usable(&mut self, handle: usize) -> Result<usize> {
        let key = self.resolve(handle)?;
        let stream = self.stream(key);
        let (context, legacy) = (stream.context, stream.legacy);
        let invalidated = stream.capture.as_ref().is_some_and(|c| c.invalidated);
        require(!invalidated, STREAM_CAPTURE_INVALIDATED)?;
        self.invalidate(STREAM_CAPTURE_IMPLICIT, |other, _| {
            legacy && other.blocking && other.context == context
        })?;
        Ok(key)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuThreadExchangeStreamCaptureMode(mode: Option<&mut u32>) -> Code {
    call("cuThreadExchangeStreamCaptureMode", |_| {
        let mode = mode.filter(|mode| **mode <= RELAXED).ok_or(INVALID_VALUE)?;
        *mode = CAPTURE_MODE.replace(*mode);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamBeginCapture_v2(stream: usize, mode: u32) -> Code {
    call("cuStreamBeginCapture", |driver| {
        let (key, thread) = (driver.resolve(stream)?, driver.thread());
        let stream = driver.stream(key);
        require(!stream.legacy, STREAM_CAPTURE_UNSUPPORTED)?;
        require(stream.capture.is_none(), ILLEGAL_STATE)?;
        stream.capture = Some(Capture {
            mode,
            thread,
            invalidated: false,
            work: Vec::new(),
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamIsCapturing(stream: usize, status: Out<u32>) -> Code {
    call("cuStreamIsCapturing", |driver| {
        let key = driver.resolve(stream)?;
        let this = &driver.streams[&key];
        let blocks = |s: &Stream| s.context == this.context && s.blocking && s.capture.is_some();
        let implicit = this.legacy && driver.streams.values().any(blocks);
        require(!implicit, STREAM_CAPTURE_IMPLICIT)?;
        let capture = this.capture.as_ref();
        put(status, capture.map_or(0, |c| 1 + u32::from(c.invalidated)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamEndCapture(stream: usize, graph: Out<usize>) -> Code {
    call("cuStreamEndCapture", |driver| {
        let key = driver.resolve(stream)?;
        let capture = driver.stream(key).capture.take().ok_or(ILLEGAL_STATE)?;
        let right_thread = capture.mode == RELAXED || capture.thread == driver.thread();
        require(right_thread, STREAM_CAPTURE_WRONG_THREAD)?;
        require(!capture.invalidated, STREAM_CAPTURE_INVALIDATED)?;
        let handle = driver.new_handle();
        driver.graphs.insert(handle, capture.work);
        put(graph, handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphInstantiateWithFlags(exec: Out<usize>, graph: usize, _flags: u64) -> Code {
    call("cuGraphInstantiate", |driver| {
        let work = driver.graphs.get(&graph).ok_or(INVALID_VALUE)?.clone();
        let handle = driver.new_handle();
        driver.graphs.insert(handle, work);
        put(exec, handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphLaunch(exec: usize, stream: usize) -> Code {
    call("cuGraphLaunch", |driver| {
        let key = driver.usable(stream)?;
        for work in driver.graphs.get(&exec).ok_or(INVALID_VALUE)?.clone() {
            driver.submit(key, work);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphDestroy(graph: usize) -> Code {
    call("cuGraphDestroy", |driver| {
        driver.graphs.remove(&graph).map(drop).ok_or(INVALID_VALUE)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphExecDestroy(exec: usize) -> Code {
    cuGraphDestroy(exec)
}
