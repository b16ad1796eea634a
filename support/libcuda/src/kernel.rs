//! Modules and launches.
//!
//! A kernel takes [`DEFAULT_NS`] and does nothing, unless its name is one of these:
//!
//! | Name | Parameters | Effect |
//! |---|---|---|
//! | `spin` | nanoseconds | takes that long |
//! | `increment` | address | adds 1 to the `u32` there |
//! | `axpy_dispatch_0…` | IREE's: three addresses, then the length twice, in words | `2a + b` |

use std::ffi::{CStr, c_char};

use crate::state::*;

const DEFAULT_NS: u64 = 2000;
const MAX_DYNAMIC_SHARED_BYTES: u32 = 8;

impl Function {
    /// Reads what follows `.entry`.
    fn parse(context: usize, text: &str) -> Option<Self> {
        let (name, rest) = text.split_once('{')?.0.split_once('(')?;
        let (parameters, directives) = rest.split_once(')')?;
        let size = |parameter: &str| {
            let mut words = parameter.split_whitespace();
            words
                .find_map(|word| Some(word.strip_prefix('.')?.get(1..)?.parse::<usize>().ok()? / 8))
        };
        let limit = directives
            .lines()
            .find_map(|line| line.trim().strip_prefix(".maxntid"));
        let threads = |list: &str| {
            list.split(',')
                .map(|n| n.trim().parse::<u32>().ok())
                .product()
        };
        Some(Self {
            context,
            name: name.trim().to_owned(),
            parameter_sizes: parameters.split(',').filter_map(size).collect(),
            max_threads: limit.map_or(Some(1024), threads)?,
            max_shared_bytes: 48 << 10,
        })
    }
}

impl Driver {
    /// Queues work on a stream, or adds it to the stream's capture.
    pub fn submit(&mut self, key: usize, work: Work) {
        if let Some(capture) = &mut self.stream(key).capture {
            return capture.work.push(work);
        }
        // A fault is not the launch's own error: later calls report it.
        let nanoseconds = self
            .execute(work)
            .inspect_err(|_| self.sticky = Some(ILLEGAL_ADDRESS));
        self.enqueue(key, nanoseconds.unwrap_or(0));
    }

    fn execute(&mut self, work: Work) -> Result<u64> {
        match work {
            Work::Spin(nanoseconds) => return Ok(nanoseconds),
            Work::Increment(address) => {
                let word = self.word(address)?;
                *word = u32::from_ne_bytes(*word).wrapping_add(1).to_ne_bytes();
            }
            Work::Axpy([a, b, out], length) => {
                for offset in (0..4 * length as u64).step_by(4) {
                    let a = f32::from_ne_bytes(*self.word(a + offset)?);
                    let b = f32::from_ne_bytes(*self.word(b + offset)?);
                    *self.word(out + offset)? = (2.0 * a + b).to_ne_bytes();
                }
            }
        }
        Ok(DEFAULT_NS)
    }

    fn word(&mut self, address: u64) -> Result<&mut [u8; 4]> {
        self.memory
            .get(address, 4)?
            .first_chunk_mut()
            .ok_or(INVALID_VALUE)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadData(module: Out<usize>, image: *const c_char) -> Code {
    call("cuModuleLoadData", |driver| {
        let context = driver.context()?;
        // SAFETY: PTX must end in NUL, and a binary image has one in its header.
        let text = unsafe { CStr::from_ptr(image) }.to_string_lossy();
        let code = text.lines().filter_map(|line| line.split("//").next());
        let text = code.collect::<Vec<_>>().join("\n");
        let (_, target) = text.split_once(".target sm_").ok_or(INVALID_PTX)?;
        let digits = target.split(|c: char| !c.is_ascii_digit()).next();
        let needed: u32 = digits.and_then(|n| n.parse().ok()).ok_or(INVALID_PTX)?;
        let offered = 10 * setting("STAND_IN_COMPUTE_MAJOR").unwrap_or(9);
        require(needed <= offered, INVALID_PTX)?;
        let mut names = Vec::new();
        for entry in text.split(".entry").skip(1) {
            let function = Function::parse(context, entry).ok_or(INVALID_PTX)?;
            let handle = driver.new_handle();
            names.push((function.name.clone(), handle));
            driver.functions.insert(handle, function);
        }
        let handle = driver.new_handle();
        driver.modules.insert(handle, names);
        put(module, handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleUnload(module: usize) -> Code {
    call("cuModuleUnload", |driver| {
        driver.context()?;
        for (_, function) in driver.modules.remove(&module).ok_or(INVALID_HANDLE)? {
            driver.functions.remove(&function);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetFunction(
    function: Out<usize>,
    module: usize,
    name: *const c_char,
) -> Code {
    call("cuModuleGetFunction", |driver| {
        driver.context()?;
        // SAFETY: the name must end in NUL.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        let mut names = driver.modules.get(&module).ok_or(INVALID_HANDLE)?.iter();
        put(
            function,
            names.find(|(n, _)| *n == name).ok_or(NOT_FOUND)?.1,
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncSetAttribute(function: usize, attribute: u32, value: u32) -> Code {
    call("cuFuncSetAttribute", |driver| {
        let function = driver.functions.get_mut(&function).ok_or(INVALID_HANDLE)?;
        let allowed = attribute == MAX_DYNAMIC_SHARED_BYTES && value <= 227 << 10;
        require(allowed, INVALID_VALUE).map(|()| function.max_shared_bytes = value)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernel(
    function: usize,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: usize,
    parameters: *const *const u8,
    _extra: usize,
) -> Code {
    call("cuLaunchKernel", |driver| {
        let key = driver.usable(stream)?;
        let function = driver.functions.get(&function).ok_or(INVALID_HANDLE)?;
        require(
            function.context == driver.streams[&key].context,
            INVALID_HANDLE,
        )?;
        let threads = block_x.saturating_mul(block_y).saturating_mul(block_z);
        let fits = (1..1 << 31).contains(&grid_x)
            && [grid_y, grid_z].iter().all(|n| (1..1 << 16).contains(n))
            && (1..=function.max_threads).contains(&threads)
            && shared_bytes <= function.max_shared_bytes;
        require(fits, INVALID_VALUE)?;
        let argument = |index: usize| {
            // SAFETY: the caller passes a pointer to each parameter that the kernel declares.
            unsafe {
                match function.parameter_sizes.get(index) {
                    Some(8) => Ok(parameters.add(index).read().cast::<u64>().read_unaligned()),
                    Some(4) => Ok(parameters
                        .add(index)
                        .read()
                        .cast::<u32>()
                        .read_unaligned()
                        .into()),
                    _ => Err(INVALID_VALUE),
                }
            }
        };
        let work = match function.name.as_str() {
            "spin" => Work::Spin(argument(0)?),
            "increment" => Work::Increment(argument(0)?),
            name if name.starts_with("axpy_dispatch_0") => {
                let length = argument(5)? | argument(6)? << 32;
                Work::Axpy([argument(0)?, argument(1)?, argument(2)?], length as usize)
            }
            _ => Work::Spin(DEFAULT_NS),
        };
        driver.submit(key, work);
        Ok(())
    })
}
