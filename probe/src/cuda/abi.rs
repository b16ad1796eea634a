//! The bytes and numbers of CUPTI's interface, which are the same from 11.8 to 13.5.
//!
//! CUPTI's structures only grow at their ends, so each is read by offset, whatever its version.
//! `scripts/cupti-check` compares [`FIELDS`] and [`CONSTANTS`] with NVIDIA's headers.

use std::ffi::{c_char, c_void};

/// A field that the probe reads.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// The name of its structure in C, without the version at the end.
    pub structure: &'static str,
    /// Its name in C.
    pub name: &'static str,
    /// Where it begins, in bytes.
    pub offset: usize,
    /// How many bytes it has.
    pub size: usize,
}

/// Declares a view of each structure, with a method for each field.
macro_rules! structures {
    ($($view:ident = $structure:literal { $($method:ident: $type:ty = $name:literal at $offset:literal,)* })*) => {
        $(
            #[derive(Clone, Copy)]
            pub(super) struct $view(*const u8);

            impl $view {
                /// # Safety
                ///
                /// `start` must point at such a structure for as long as the view is used.
                pub(super) unsafe fn at(start: *const u8) -> Self {
                    Self(start)
                }

                $(pub(super) fn $method(self) -> $type {
                    // SAFETY: `at` was given this structure, which has the field in every version.
                    unsafe { self.0.add($offset).cast::<$type>().read_unaligned() }
                })*
            }
        )*

        /// Every field that the probe reads.
        pub const FIELDS: &[Field] = &[$($(
            Field { structure: $structure, name: $name, offset: $offset, size: size_of::<$type>() },
        )*)*];
    };
}

structures! {
    AnyRecord = "CUpti_Activity" {
        kind: u32 = "kind" at 0,
    }
    KernelRecord = "CUpti_ActivityKernel" {
        registers: u16 = "registersPerThread" at 6,
        start: u64 = "start" at 16,
        end: u64 = "end" at 24,
        device: u32 = "deviceId" at 40,
        stream: u32 = "streamId" at 48,
        grid_x: u32 = "gridX" at 52,
        grid_y: u32 = "gridY" at 56,
        grid_z: u32 = "gridZ" at 60,
        block_x: u32 = "blockX" at 64,
        block_y: u32 = "blockY" at 68,
        block_z: u32 = "blockZ" at 72,
        static_shared: u32 = "staticSharedMemory" at 76,
        dynamic_shared: u32 = "dynamicSharedMemory" at 80,
        correlation: u32 = "correlationId" at 92,
        name: *const c_char = "name" at 104,
        node: u64 = "graphNodeId" at 144,
    }
    CopyRecord = "CUpti_ActivityMemcpy" {
        direction: u8 = "copyKind" at 4,
        source: u8 = "srcKind" at 5,
        target: u8 = "dstKind" at 6,
        bytes: u64 = "bytes" at 8,
        start: u64 = "start" at 16,
        end: u64 = "end" at 24,
        device: u32 = "deviceId" at 32,
        stream: u32 = "streamId" at 40,
        correlation: u32 = "correlationId" at 44,
        node: u64 = "graphNodeId" at 64,
    }
    PeerCopyRecord = "CUpti_ActivityMemcpyPtoP" {
        bytes: u64 = "bytes" at 8,
        start: u64 = "start" at 16,
        end: u64 = "end" at 24,
        device: u32 = "deviceId" at 32,
        stream: u32 = "streamId" at 40,
        correlation: u32 = "correlationId" at 60,
        node: u64 = "graphNodeId" at 72,
    }
    MemsetRecord = "CUpti_ActivityMemset" {
        bytes: u64 = "bytes" at 8,
        start: u64 = "start" at 16,
        end: u64 = "end" at 24,
        device: u32 = "deviceId" at 32,
        stream: u32 = "streamId" at 40,
        correlation: u32 = "correlationId" at 44,
        node: u64 = "graphNodeId" at 64,
    }
    DeviceRecord = "CUpti_ActivityDevice" {
        id: u32 = "id" at 112,
        uuid: [u8; 16] = "uuid" at 120,
        name: *const c_char = "name" at 136,
    }
    CallData = "CUpti_CallbackData" {
        site: u32 = "callbackSite" at 0,
        arguments: *const u64 = "functionParams" at 16,
        result: *const u32 = "functionReturnValue" at 24,
        scratch: *mut u64 = "correlationData" at 56,
        correlation: u32 = "correlationId" at 64,
    }
    ResourceData = "CUpti_ResourceData" {
        descriptor: *const u8 = "resourceDescriptor" at 16,
    }
    ModuleData = "CUpti_ModuleResourceData" {
        size: usize = "cubinSize" at 8,
        cubin: *const u8 = "pCubin" at 16,
    }
    GraphData = "CUpti_GraphData" {
        graph: u64 = "graph" at 0,
        node: *mut c_void = "node" at 16,
        original_node: *mut c_void = "originalNode" at 24,
    }
}

macro_rules! constants {
    ($($constant:ident = $value:literal, $name:literal;)*) => {
        $(pub(super) const $constant: u32 = $value;)*

        /// The name in C, and the value, of every number that the probe relies on.
        pub const CONSTANTS: &[(&str, u32)] = &[$(($name, $constant)),*];
    };
}

constants! {
    COPY = 1, "CUPTI_ACTIVITY_KIND_MEMCPY";
    MEMSET = 2, "CUPTI_ACTIVITY_KIND_MEMSET";
    DEVICE = 8, "CUPTI_ACTIVITY_KIND_DEVICE";
    KERNEL = 10, "CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL";
    PEER_COPY = 22, "CUPTI_ACTIVITY_KIND_MEMCPY2";
    FORCED = 1, "CUPTI_ACTIVITY_FLAG_FLUSH_FORCED";

    HOST_TO_DEVICE = 1, "CUPTI_ACTIVITY_MEMCPY_KIND_HTOD";
    DEVICE_TO_HOST = 2, "CUPTI_ACTIVITY_MEMCPY_KIND_DTOH";
    HOST_TO_ARRAY = 3, "CUPTI_ACTIVITY_MEMCPY_KIND_HTOA";
    ARRAY_TO_HOST = 4, "CUPTI_ACTIVITY_MEMCPY_KIND_ATOH";
    HOST_TO_HOST = 9, "CUPTI_ACTIVITY_MEMCPY_KIND_HTOH";
    PEER_TO_PEER = 10, "CUPTI_ACTIVITY_MEMCPY_KIND_PTOP";
    PAGEABLE = 1, "CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE";

    DRIVER_CALLS = 1, "CUPTI_CB_DOMAIN_DRIVER_API";
    RESOURCES = 3, "CUPTI_CB_DOMAIN_RESOURCE";
    ENTRY = 0, "CUPTI_API_ENTER";
    MODULE_LOADED = 6, "CUPTI_CBID_RESOURCE_MODULE_LOADED";
    NODE_CREATED = 13, "CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED";
    NODE_DESTROYED = 14, "CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING";
    NODE_CLONED = 20, "CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED";

    INVALID_DEVICE = 2, "CUPTI_ERROR_INVALID_DEVICE";
    NO_PRIVILEGE = 35, "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES";
    ANOTHER_SUBSCRIBER = 39, "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED";
}
