//! Finds the cubin behind a function's handle.
//!
//! CUPTI's record of a kernel has its name and no handle, and Triton's variants share one name. But the
//! launch call has the handle, which was looked up in a module or library. The cubin of that is seen
//! while it loads or, with lazy loading, during a later call on one of its handles.

use std::cell::Cell;
use std::rc::Rc;

use foldhash::HashMap;
use kernelscope_probe::CodeHash;

/// What a module or library shares with the handles that were looked up in it.
#[derive(Default)]
struct Code {
    cubin: Cell<Option<CodeHash>>,
    is_unloaded: Cell<bool>,
}

/// The driver uses a handle again once it is free, which also keeps this table from growing.
#[derive(Default)]
pub(super) struct Handles(HashMap<u64, Rc<Code>>);

impl Handles {
    pub(super) fn load(&mut self, handle: u64, cubin: Option<CodeHash>) {
        self.0.remove(&handle);
        self.cubin_of(handle, cubin);
    }

    pub(super) fn look_up(&mut self, handle: u64, owner: u64, cubin: Option<CodeHash>) {
        self.cubin_of(owner, cubin);
        let code = Rc::clone(self.code(owner));
        self.0.insert(handle, code);
    }

    pub(super) fn unload(&mut self, handle: u64) {
        self.0
            .remove(&handle)
            .inspect(|code| code.is_unloaded.set(true));
    }

    /// The cubin of `handle`, which becomes `just_loaded` if the call that used the handle loaded one.
    pub(super) fn cubin_of(
        &mut self,
        handle: u64,
        just_loaded: Option<CodeHash>,
    ) -> Option<CodeHash> {
        let cubin = &self.code(Some(handle).filter(|&it| it != 0)?).cubin;
        cubin.set(just_loaded.or(cubin.get()));
        cubin.get()
    }

    fn code(&mut self, handle: u64) -> &Rc<Code> {
        let code = self.0.entry(handle).or_default();
        if code.is_unloaded.get() {
            *code = Rc::default();
        }
        code
    }
}
