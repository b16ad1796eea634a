//! A device's shader modules, compute pipelines and shader objects.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ash::vk::{self, Handle};
use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use xxhash_rust::xxh3::Xxh3;

use crate::Probe;
use crate::record::clip;
use crate::vulkan::record::{Record, ShaderInfo};

/// Something that can be bound for dispatches.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shader {
    Pipeline(vk::Pipeline),
    Object(vk::ShaderEXT),
}

/// A copy of a shader's code, with what was known of it when the program handed it in.
#[derive(Default)]
pub struct Code {
    bytes: Box<[u8]>,
    /// The exported symbol that starts where the original does.
    symbol: String,
    debug_name: Mutex<String>,
}

/// What a compute pipeline or a shader object was made from.
pub struct Recipe {
    pub code: Arc<Code>,
    pub entry_point: String,
    /// The specialisation constants' values, by their ids in rising order.
    pub constants: Vec<(u32, Vec<u8>)>,
    pub debug_name: String,
}

enum Stage {
    /// The program may still give it a debug name.
    Unused(Box<Recipe>),
    /// `record` has been told of it, under this id.
    Described(u32),
}

#[derive(Default)]
pub struct Shaders {
    pub modules: RwLock<HashMap<vk::ShaderModule, Arc<Code>>>,
    stages: RwLock<HashMap<Shader, Stage>>,
}

impl Shaders {
    pub fn insert(&self, shader: Shader, recipe: Recipe) {
        let stage = Stage::Unused(Box::new(recipe));
        self.stages.write().insert(shader, stage);
    }

    pub fn remove(&self, shader: Shader) {
        self.stages.write().remove(&shader);
    }

    pub fn set_debug_name(&self, kind: vk::ObjectType, handle: u64, name: String) {
        let shader = match kind {
            vk::ObjectType::PIPELINE => Shader::Pipeline(Handle::from_raw(handle)),
            vk::ObjectType::SHADER_EXT => Shader::Object(Handle::from_raw(handle)),
            vk::ObjectType::SHADER_MODULE => {
                let module = vk::ShaderModule::from_raw(handle);
                if let Some(code) = self.modules.read().get(&module) {
                    *code.debug_name.lock() = name;
                }
                return;
            }
            _ => return,
        };
        if let Some(Stage::Unused(recipe)) = self.stages.write().get_mut(&shader) {
            recipe.debug_name = name;
        }
    }

    /// The id for a dispatch with `shader` bound. The first dispatch describes it to `record`.
    #[inline]
    pub fn id(&self, probe: &Probe, shader: Shader) -> u32 {
        if let Some(Stage::Described(id)) = self.stages.read().get(&shader) {
            return *id;
        }
        let mut stages = self.stages.write();
        let Some(stage) = stages.get_mut(&shader) else {
            return 0;
        };
        let id = match stage {
            Stage::Unused(recipe) => recipe.describe(probe),
            Stage::Described(id) => *id,
        };
        *stage = Stage::Described(id);
        id
    }
}

impl Code {
    /// `bytes` must still be the program's own, for their address says where they came from.
    pub fn copy(bytes: &[u8]) -> Self {
        Self {
            bytes: bytes.into(),
            symbol: symbol_at(bytes).unwrap_or_default(),
            debug_name: Mutex::default(),
        }
    }
}

fn symbol_at(bytes: &[u8]) -> Option<String> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` takes any address. If it succeeds it fills `info`, whose strings last as long
    // as the library that holds `bytes`.
    unsafe {
        let is_found = libc::dladdr(bytes.as_ptr().cast(), info.as_mut_ptr()) != 0;
        let info = is_found.then(|| info.assume_init())?;
        let starts_here = std::ptr::addr_eq(info.dli_saddr, bytes.as_ptr());
        (starts_here && !info.dli_sname.is_null()).then(|| {
            CStr::from_ptr(info.dli_sname)
                .to_string_lossy()
                .into_owned()
        })
    }
}

impl Recipe {
    /// Appends its record, and gives the id in that.
    #[cold]
    fn describe(&self, probe: &Probe) -> u32 {
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let module_name = self.code.debug_name.lock();
        let info = ShaderInfo {
            id,
            code: probe.directory().store_code(&self.code.bytes),
            identity: self.identity(),
            entry_point: clip(&self.entry_point),
            debug_name: clip(&self.debug_name),
            module_name: clip(&module_name),
            symbol: clip(&self.code.symbol),
        };
        probe.append(&Record::Shader(info).into());
        id
    }

    fn identity(&self) -> u64 {
        let mut hash = Xxh3::new();
        hash.update(&self.code.bytes);
        hash.update(self.entry_point.as_bytes());
        for (id, value) in &self.constants {
            hash.update(&id.to_le_bytes());
            hash.update(value);
        }
        hash.digest()
    }
}
