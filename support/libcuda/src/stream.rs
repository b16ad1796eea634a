//! Streams and events.

use std::sync::LazyLock;

use crate::context::VERSION;
use crate::state::*;

const NON_BLOCKING: u32 = 1;
const DISABLE_TIMING: u32 = 2;

/// Device nanoseconds in a host nanosecond. `STAND_IN_PPM` makes the device's clock run fast.
static RATE: LazyLock<f64> =
    LazyLock::new(|| 1.0 + f64::from(setting("STAND_IN_PPM").unwrap_or(0)) / 1e6);

impl Driver {
    fn context_of(&self, stream: usize) -> Result<usize> {
        match stream {
            0..=2 => self.context(),
            _ => Ok(self.streams.get(&stream).ok_or(INVALID_HANDLE)?.context),
        }
    }

    /// When an event happens, or `None` if it was never recorded.
    fn event_time(&mut self, event: usize) -> Result<Option<u64>> {
        self.context()?;
        match self.events.get(&event).ok_or(INVALID_HANDLE)?.recorded {
            Recorded::Captured(key) => {
                if let Some(capture) = self.streams.get_mut(&key).and_then(|s| s.capture.as_mut()) {
                    capture.invalidated = true;
                }
                Err(CAPTURED_EVENT)
            }
            Recorded::At(time) => self.potentially_unsafe().map(|()| Some(time)),
            Recorded::Never => Ok(None),
        }
    }

    /// When a stream's work ends. Asking is not allowed during its capture.
    fn stream_time(&mut self, stream: usize) -> Result<u64> {
        let key = self.usable(stream)?;
        if let Some(capture) = &mut self.stream(key).capture {
            capture.invalidated = true;
            return Err(STREAM_CAPTURE_UNSUPPORTED);
        }
        self.potentially_unsafe()?;
        Ok(self.enqueue(key, 0))
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: Out<usize>, flags: u32) -> Code {
    call("cuStreamCreate", |driver| {
        let created = Stream {
            context: driver.context()?,
            blocking: flags & NON_BLOCKING == 0,
            ..Stream::default()
        };
        let handle = driver.new_handle();
        driver.streams.insert(handle, created);
        put(stream, handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(stream: usize) -> Code {
    call("cuStreamDestroy", |driver| {
        driver.context()?;
        driver
            .streams
            .remove(&stream)
            .map(drop)
            .ok_or(INVALID_HANDLE)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGreenCtxStreamCreate(stream: Out<usize>, green: usize, flags: u32, _: i32) -> Code {
    call("cuGreenCtxStreamCreate", |driver| {
        require(green == GREEN, INVALID_CONTEXT)?;
        require(flags == NON_BLOCKING, INVALID_VALUE)?;
        let created = Stream {
            context: CONTEXT_OF_GREEN,
            ..Stream::default()
        };
        let handle = driver.new_handle();
        driver.streams.insert(handle, created);
        put(stream, handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetCtx(stream: usize, context: Out<usize>) -> Code {
    call("cuStreamGetCtx", |driver| {
        let found = driver.context_of(stream)?;
        require(
            found != CONTEXT_OF_GREEN || *VERSION >= 13000,
            NOT_SUPPORTED,
        )?;
        put(context, found)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetCtx_v2(stream: usize, context: Out<usize>, green: Out<usize>) -> Code {
    call("cuStreamGetCtx_v2", |driver| {
        match driver.context_of(stream)? {
            CONTEXT_OF_GREEN => put(context, FIRST_CONTEXT).and(put(green, GREEN)),
            found => put(context, found).and(put(green, 0)),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: usize) -> Code {
    wait("cuStreamSynchronize", |driver| driver.stream_time(stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamQuery(stream: usize) -> Code {
    call("cuStreamQuery", |driver| {
        let time = driver.stream_time(stream)?;
        require(driver.has_passed(time), NOT_READY)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamWaitEvent(stream: usize, event: usize, _flags: u32) -> Code {
    call("cuStreamWaitEvent", |driver| {
        let key = driver.usable(stream)?;
        let recorded = driver.events.get(&event).ok_or(INVALID_HANDLE)?.recorded;
        let stream = driver.stream(key);
        match (recorded, &mut stream.capture) {
            (Recorded::Never, _) => {}
            (Recorded::At(time), None) => stream.busy_until = stream.busy_until.max(time),
            (Recorded::Captured(from), Some(_)) if from == key => {}
            // An error code could pass for the driver's own, so a test that gets here is stopped.
            (Recorded::Captured(_), _) => panic!("the stand-in models no capture across streams"),
            (Recorded::At(_), Some(capture)) => {
                capture.invalidated = true;
                return Err(STREAM_CAPTURE_ISOLATION);
            }
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventCreate(event: Out<usize>, flags: u32) -> Code {
    call("cuEventCreate", |driver| {
        let created = Event {
            context: driver.context()?,
            timing: flags & DISABLE_TIMING == 0,
            recorded: Recorded::Never,
        };
        let handle = driver.new_handle();
        driver.events.insert(handle, created);
        put(event, handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventDestroy_v2(event: usize) -> Code {
    call("cuEventDestroy", |driver| {
        driver.context()?;
        driver.events.remove(&event).map(drop).ok_or(INVALID_HANDLE)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecord(event: usize, stream: usize) -> Code {
    call("cuEventRecord", |driver| {
        let key = driver.usable(stream)?;
        let context = driver.events.get(&event).ok_or(INVALID_HANDLE)?.context;
        require(context == driver.stream(key).context, INVALID_HANDLE)?;
        let recorded = match driver.stream(key).capture {
            Some(_) => Recorded::Captured(key),
            None => {
                let error = std::mem::take(&mut driver.next_event_error);
                Recorded::At(driver.enqueue(key, 0).saturating_add_signed(error))
            }
        };
        driver
            .events
            .entry(event)
            .and_modify(|e| e.recorded = recorded);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventQuery(event: usize) -> Code {
    call("cuEventQuery", |driver| {
        let time = driver.event_time(event)?;
        require(time.is_none_or(|time| driver.has_passed(time)), NOT_READY)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventSynchronize(event: usize) -> Code {
    wait("cuEventSynchronize", |driver| {
        driver.next_wait_error.take().map_or(Ok(()), Err)?;
        Ok(driver.event_time(event)?.unwrap_or(0))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: usize, end: usize) -> Code {
    call("cuEventElapsedTime", |driver| {
        // NVIDIA does not promise that this call reports the error of pending work.
        require(driver.sticky.is_none(), NOT_READY)?;
        let from = driver.event_time(start)?.ok_or(INVALID_HANDLE)?;
        let to = driver.event_time(end)?.ok_or(INVALID_HANDLE)?;
        let (start, end) = (&driver.events[&start], &driver.events[&end]);
        let comparable = start.timing && end.timing && start.context == end.context;
        require(comparable, INVALID_HANDLE)?;
        require(driver.has_passed(from.max(to)), NOT_READY)?;
        put(
            milliseconds,
            ((to as f64 - from as f64) * *RATE / 1e6) as f32,
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: usize, end: usize) -> Code {
    assert!(*VERSION >= 12080, "a driver before 12.8 lacks this symbol");
    cuEventElapsedTime(milliseconds, start, end)
}
