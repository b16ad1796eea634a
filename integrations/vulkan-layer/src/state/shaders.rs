//! A device's shader modules, compute pipelines and shader objects.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ash::vk::{self, Handle};
use foldhash::HashMap;
use foldhash::fast::FixedState;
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
    /// How many have been destroyed, after each of which a handle may mean another shader.
    removed: AtomicU64,
}

/// The kernels that one command buffer has used lately, which spare most dispatches the device's lock.
#[derive(Default)]
pub struct Recent {
    kernels: [Option<(Shader, Kernel)>; 32],
    removed: u64,
}

impl Recent {
    #[inline]
    pub fn kernel(
        &mut self,
        shaders: &Shaders,
        session: &Session,
        shader: Shader,
    ) -> Option<Kernel> {
        // Whatever gave this thread a reused handle came after the increment that freed it.
        let removed = shaders.removed.load(Relaxed);
        if std::mem::replace(&mut self.removed, removed) != removed {
            self.kernels.fill(None);
        }
        let place = FixedState::default().hash_one(shader) as usize % self.kernels.len();
        match &mut self.kernels[place] {
            Some((known, kernel)) if *known == shader => Some(*kernel),
            other => Some(other.insert((shader, shaders.kernel(session, shader)?)).1),
        }
    }
}

impl Shaders {
    pub fn insert(&self, shader: Shader, recipe: Recipe) {
        let stage = Stage::Unused(Box::new(recipe));
        self.stages.write().insert(shader, stage);
    }

    pub fn remove(&self, shader: Shader) {
        self.removed.fetch_add(1, Relaxed);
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
    fn kernel(&self, session: &Session, shader: Shader) -> Option<Kernel> {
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
