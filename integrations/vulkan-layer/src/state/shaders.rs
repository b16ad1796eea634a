//! A device's shader modules, compute pipelines and shader objects.

use std::sync::Arc;

use ash::vk::{self, Handle};
use foldhash::HashMap;
use kernelscope::Kernel;
use parking_lot::RwLock;

use crate::guard::GUARD;
use crate::naming::{Code, Recipe};
use crate::session::Session;

/// Something that can be bound for dispatches.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shader {
    Pipeline(vk::Pipeline),
    Object(vk::ShaderEXT),
}

enum Stage {
    /// The program may still give it a debug name.
    Unused(Box<Recipe>),
    Named(Kernel),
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

    /// The kernel for a dispatch with `shader` bound. The first one fixes its name.
    pub fn kernel(&self, session: &Session, shader: Shader) -> Option<Kernel> {
        if let Some(Stage::Named(kernel)) = self.stages.read().get(&shader) {
            return Some(*kernel);
        }
        GUARD.enter(|| Some(self.name(session, shader)))
    }

    #[cold]
    fn name(&self, session: &Session, shader: Shader) -> Kernel {
        let mut stages = self.stages.write();
        let Some(stage) = stages.get_mut(&shader) else {
            return session.profiler.kernel("unknown shader");
        };
        let kernel = match stage {
            Stage::Unused(recipe) => recipe.load(session),
            Stage::Named(kernel) => *kernel,
        };
        *stage = Stage::Named(kernel);
        kernel
    }
}
