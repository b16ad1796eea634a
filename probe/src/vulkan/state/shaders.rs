//! A device's shader modules, compute pipelines and shader objects.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ash::vk::{self, Handle};
use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use xxhash_rust::xxh3::Xxh3;

use super::libraries;
use crate::Probe;
use crate::record::clip;
use crate::vulkan::record::{Record, Setting, ShaderInfo};

/// A record holds this many of a shader's constants at most.
const MAX_CONSTANTS: usize = 256;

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
    pub subgroup_size: Option<u32>,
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
            symbol: libraries::symbol_at(bytes).unwrap_or_default(),
            debug_name: Mutex::default(),
        }
    }
}

impl Recipe {
    /// Appends its record, and gives the id in that.
    #[cold]
    fn describe(&self, probe: &Probe) -> u32 {
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        if self.code.symbol.is_empty() {
            libraries::announce(probe);
        }
        let module_name = self.code.debug_name.lock();
        let info = ShaderInfo {
            id,
            code: probe.directory().store_code(&self.code.bytes),
            identity: self.identity(),
            entry_point: clip(&self.entry_point),
            debug_name: clip(&self.debug_name),
            module_name: clip(&module_name),
            symbol: clip(&self.code.symbol),
            settings: self.settings(),
        };
        probe.append(&Record::Shader(info).into());
        id
    }

    fn settings(&self) -> Vec<(Setting, u64)> {
        let number = |bytes: &[u8]| {
            bytes
                .iter()
                .take(8)
                .rfold(0, |number, &byte| number << 8 | u64::from(byte))
        };
        let constants = self.constants.iter().take(MAX_CONSTANTS);
        let constants = constants.map(|(id, value)| (Setting::Constant(*id), number(value)));
        let size = self
            .subgroup_size
            .map(|size| (Setting::SubgroupSize, size.into()));
        constants.chain(size).collect()
    }

    fn identity(&self) -> u64 {
        let mut hash = Xxh3::new();
        hash.update(&self.code.bytes);
        hash.update(self.entry_point.as_bytes());
        for (id, value) in &self.constants {
            hash.update(&id.to_le_bytes());
            hash.update(value);
        }
        if let Some(size) = self.subgroup_size {
            hash.update(&size.to_le_bytes());
        }
        hash.digest()
    }
}
