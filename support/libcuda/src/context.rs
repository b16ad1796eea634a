//! Start-up, devices, contexts and error names.

use std::ffi::c_char;
use std::sync::LazyLock;

use crate::state::*;

/// What `cuDriverGetVersion` says. `STAND_IN_VERSION` chooses another.
pub static VERSION: LazyLock<u32> = LazyLock::new(|| setting("STAND_IN_VERSION").unwrap_or(13000));

fn device(ordinal: i32) -> Result<usize> {
    (usize::try_from(ordinal).ok().filter(|&n| n < DEVICES)).ok_or(INVALID_DEVICE)
}

fn valid(context: usize) -> Result {
    let known = FIRST_CONTEXT..=CONTEXT_OF_GREEN;
    require(known.contains(&context), INVALID_CONTEXT)
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(flags: u32) -> Code {
    call("cuInit", |driver| {
        require(flags == 0, INVALID_VALUE)?;
        let hidden = std::env::var_os("CUDA_VISIBLE_DEVICES").is_some_and(|list| list.is_empty());
        require(!hidden, NO_DEVICE)?;
        driver.initialized = true;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<u32>) -> Code {
    call("cuDriverGetVersion", |_| put(version, *VERSION))
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(code: Code, name: Out<*const u8>) -> Code {
    call("cuGetErrorName", |_| {
        put(name, code_name(code).ok_or(INVALID_VALUE)?.as_ptr())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(code: Code, text: Out<*const u8>) -> Code {
    cuGetErrorName(code, text)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<i32>) -> Code {
    call("cuDeviceGetCount", |driver| {
        require(driver.initialized, NOT_INITIALIZED)?;
        put(count, DEVICES as i32)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(handle: Out<i32>, ordinal: i32) -> Code {
    call("cuDeviceGet", |driver| {
        require(driver.initialized, NOT_INITIALIZED)?;
        device(ordinal).and_then(|_| put(handle, ordinal))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetName(name: *mut c_char, room: i32, ordinal: i32) -> Code {
    call("cuDeviceGetName", |_| {
        let text = c"kernelscope stand-in";
        device(ordinal)?;
        require(room > text.count_bytes() as i32, INVALID_VALUE)?;
        // SAFETY: the caller has `room` bytes, which hold the text and its NUL.
        unsafe { name.copy_from_nonoverlapping(text.as_ptr(), text.count_bytes() + 1) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: Out<i32>, attribute: u32, ordinal: i32) -> Code {
    call("cuDeviceGetAttribute", |_| {
        device(ordinal)?;
        let known = match attribute {
            1..=3 => 1024,  // threads per block; block x and y
            4 => 64,        // block z
            5 => i32::MAX,  // grid x
            6 | 7 => 65535, // grid y and z
            8 => 48 << 10,  // shared memory per block
            10 => 32,       // warp size
            16 => 1,        // multiprocessors
            75 => setting("STAND_IN_COMPUTE_MAJOR").unwrap_or(9) as i32,
            76 => 0,         // compute capability, minor
            97 => 227 << 10, // shared memory per block, on request
            115 => 1,        // memory pools
            _ => return Err(INVALID_VALUE),
        };
        put(value, known)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<usize>, ordinal: i32) -> Code {
    call("cuDevicePrimaryCtxRetain", |_| {
        put(context, FIRST_CONTEXT + device(ordinal)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(ordinal: i32) -> Code {
    call("cuDevicePrimaryCtxRelease", |_| device(ordinal).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxFromGreenCtx(context: Out<usize>, green: usize) -> Code {
    call("cuCtxFromGreenCtx", |_| {
        require(green == GREEN, INVALID_CONTEXT)?;
        put(context, CONTEXT_OF_GREEN)
    })
}

/// There are only primary contexts, which this may not destroy. A program that links to the driver
/// needs the symbol.
#[unsafe(no_mangle)]
extern "C" fn cuCtxDestroy_v2(_context: usize) -> Code {
    call("cuCtxDestroy", |_| Err(INVALID_CONTEXT))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Out<usize>) -> Code {
    call("cuCtxGetCurrent", |driver| {
        require(driver.initialized, NOT_INITIALIZED)?;
        put(
            context,
            CONTEXTS.with_borrow(|stack| *stack.last().unwrap_or(&0)),
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: usize) -> Code {
    call("cuCtxSetCurrent", |_| {
        if context != 0 {
            valid(context)?;
        }
        CONTEXTS.with_borrow_mut(|stack| {
            stack.pop();
            stack.extend((context != 0).then_some(context));
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPushCurrent_v2(context: usize) -> Code {
    call("cuCtxPushCurrent", |_| {
        valid(context).map(|()| CONTEXTS.with_borrow_mut(|stack| stack.push(context)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPopCurrent_v2(context: Out<usize>) -> Code {
    call("cuCtxPopCurrent", |_| {
        let popped = CONTEXTS.with_borrow_mut(Vec::pop).ok_or(INVALID_CONTEXT)?;
        context.map_or(Ok(()), |out| put(Some(out), popped))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetDevice(ordinal: Out<i32>) -> Code {
    call("cuCtxGetDevice", |driver| {
        put(
            ordinal,
            ((driver.context()? - FIRST_CONTEXT) % DEVICES) as i32,
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> Code {
    wait("cuCtxSynchronize", |driver| {
        let context = driver.context()?;
        driver.invalidate(STREAM_CAPTURE_UNSUPPORTED, |stream, _| {
            stream.context == context
        })?;
        let streams = driver.streams.values().filter(|s| s.context == context);
        Ok(streams.map(|stream| stream.busy_until).fold(0, u64::max))
    })
}
