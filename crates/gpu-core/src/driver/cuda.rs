//! The CUDA driver, through cust.
//!
//! cust's safe types query the devices. The rest goes through `cust::sys`, because cust turns many
//! error codes into `UnknownError`, and its waits consume their event.

use std::collections::HashMap;
use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::OnceLock;

use cust::device::DeviceAttribute;
use cust::error::CudaError;
use cust::sys::{self, CUresult};

use super::cuda_graph::CudaGraph;
use super::{Driver, Handle, Memory, Operation, Properties, Replay};
use crate::kernel::Image;
use crate::sync::Mutex;
use crate::{Error, Result, lock};

/// The first driver that reads the fatbins of a toolkit we build with.
const OLDEST_DRIVER: i32 = 12_000;
const NON_BLOCKING: u32 = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
const NO_TIMING: u32 = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
const ANY_STREAM: u32 = sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32;

/// Calls a driver function, and names it in the error.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::cuda::check(cust::sys::$function($($argument),*), stringify!($function))
    };
}
pub(super) use call;

/// The process that started the driver.
static STARTER: OnceLock<u32> = OnceLock::new();

fn is_forked() -> bool {
    STARTER.get().is_some_and(|&id| id != std::process::id())
}

pub(super) fn check(result: CUresult, call: &str) -> Result<()> {
    match result {
        CUresult::CUDA_SUCCESS => Ok(()),
        _ if is_forked() => Err(Error::Forked),
        _ => Err(Error::Driver {
            call: call.to_owned(),
            code: result as u32,
            name: name_of(result),
        }),
    }
}

/// The driver is asked, since a newer one has codes that the bindings lack.
fn name_of(result: CUresult) -> String {
    let mut name = std::ptr::null();
    // SAFETY: the output outlives the call, and becomes null or a string that lives for ever.
    let name = unsafe {
        sys::cuGetErrorName(result, &mut name);
        (!name.is_null()).then(|| CStr::from_ptr(name))
    };
    name.unwrap_or(c"an unknown error")
        .to_string_lossy()
        .into_owned()
}

fn query_failed(error: CudaError) -> Error {
    Error::Driver {
        call: "a device query".to_owned(),
        code: error as u32,
        name: format!("{error:?}"),
    }
}

/// The number of visible devices. Loads and starts the driver on first use.
pub fn count() -> Result<usize> {
    static COUNT: OnceLock<Result<usize>> = OnceLock::new();
    let start = || {
        let mut version = 0;
        // SAFETY: loading NVIDIA's library runs only its initialisers; `version` outlives the call.
        let started = unsafe {
            // Any other call panics if the library is missing.
            if !sys::is_culib_present() {
                return Err(Error::NoDriver);
            }
            call!(cuDriverGetVersion(&mut version))?;
            STARTER.get_or_init(std::process::id);
            sys::cuInit(0)
        };
        if started == CUresult::CUDA_ERROR_NO_DEVICE {
            return Ok(0);
        }
        check(started, "cuInit")?;
        if version < OLDEST_DRIVER {
            return Err(Error::OldDriver { version });
        }
        Ok(cust::device::Device::num_devices().map_err(query_failed)? as usize)
    };
    if is_forked() {
        return Err(Error::Forked);
    }
    COUNT.get_or_init(start).clone()
}

/// The device in whose memory an address lies.
pub fn ordinal_holding(address: u64) -> Result<usize> {
    use sys::CUpointer_attribute::{
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL as ORDINAL, CU_POINTER_ATTRIBUTE_MEMORY_TYPE as KIND,
    };
    count()?;
    let (mut attributes, mut ordinal, mut kind) = ([ORDINAL, KIND], -1i32, 0u32);
    let mut outputs = [(&raw mut ordinal).cast(), (&raw mut kind).cast()];
    let (attributes, outputs) = (attributes.as_mut_ptr(), outputs.as_mut_ptr());
    // SAFETY: the driver only looks the address up, and the outputs have the attributes' types.
    unsafe { call!(cuPointerGetAttributes(2, attributes, outputs, address)) }?;
    // Memory that CUDA does not know has the kind 0.
    let ordinal = usize::try_from(ordinal).ok().filter(|_| kind != 0);
    ordinal.ok_or(Error::NotOnDevice { address })
}

/// Takes the device's primary context, which other libraries in the process share, for good.
pub fn open(ordinal: usize) -> Result<(Box<dyn Driver>, Properties)> {
    let device = cust::device::Device::get_device(ordinal as u32).map_err(query_failed)?;
    let attribute = |which| {
        device
            .get_attribute(which)
            .map(|n| n as u32)
            .map_err(query_failed)
    };
    let properties = Properties {
        name: device.name().map_err(query_failed)?,
        capability: (
            attribute(DeviceAttribute::ComputeCapabilityMajor)?,
            attribute(DeviceAttribute::ComputeCapabilityMinor)?,
        ),
        multiprocessors: attribute(DeviceAttribute::MultiprocessorCount)?,
        memory_bytes: device.total_memory().map_err(query_failed)?,
    };
    let (device, mut context) = (device.as_raw(), null_mut());
    // SAFETY: the device exists, and `context` outlives the call.
    unsafe { call!(cuDevicePrimaryCtxRetain(&mut context, device)) }?;
    Ok((
        Box::new(Cuda {
            device,
            context: context as Handle,
            shares_managed_memory: attribute(DeviceAttribute::ConcurrentManagedAccess)? != 0,
            code: Mutex::default(),
        }),
        properties,
    ))
}

pub(super) struct Cuda {
    device: sys::CUdevice,
    context: Handle,
    /// Without this, the host faults on any managed memory while any kernel runs.
    shares_managed_memory: bool,
    code: Mutex<LoadedCode>,
}

/// Modules and functions, by the address of their image.
#[derive(Default)]
struct LoadedCode {
    modules: HashMap<usize, Handle>,
    functions: HashMap<(usize, &'static CStr), Handle>,
}

/// While it lives, a context is current. The caller's own comes back afterwards.
pub(super) struct Current;

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: pops what `enter` pushed on this thread.
        unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
    }
}

impl Cuda {
    pub(super) fn context(&self) -> sys::CUcontext {
        self.context as _
    }

    pub(super) fn enter(&self) -> Result<Current> {
        // SAFETY: the context is never released.
        unsafe { call!(cuCtxPushCurrent_v2(self.context())) }.map(|()| Current)
    }

    /// Finds a function, and lets it use all the shared memory that the card has.
    fn prepare_function(&self, module: Handle, name: &CStr) -> Result<Handle> {
        use sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN as MOST;
        use sys::CUfunction_attribute::{
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as DYNAMIC,
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES as STATIC,
        };
        let (mut function, mut most, mut fixed) = (null_mut(), 0, 0);
        // SAFETY: modules are never unloaded, and the outputs outlive the calls.
        unsafe {
            call!(cuModuleGetFunction(
                &mut function,
                module as _,
                name.as_ptr()
            ))?;
            call!(cuDeviceGetAttribute(&mut most, MOST, self.device))?;
            call!(cuFuncGetAttribute(&mut fixed, STATIC, function))?;
            call!(cuFuncSetAttribute(function, DYNAMIC, most - fixed))?;
        }
        Ok(function as Handle)
    }
}

impl Driver for Cuda {
    fn allocate(&self, memory: Memory, bytes: usize) -> Result<u64> {
        if memory == Memory::Managed && !self.shares_managed_memory {
            return Err(Error::NoManagedMemory);
        }
        let _current = self.enter()?;
        let (mut address, mut host) = (0, null_mut());
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the outputs outlive the calls.
        unsafe {
            match memory {
                Memory::Device => call!(cuMemAlloc_v2(&mut address, bytes))?,
                Memory::Managed => call!(cuMemAllocManaged(&mut address, bytes, ANY_STREAM))?,
                Memory::Pinned => {
                    call!(cuMemHostAlloc(&mut host, bytes, flags))?;
                    address = host as u64;
                }
            }
        }
        Ok(address)
    }

    unsafe fn free(&self, memory: Memory, address: u64) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: the caller's promise.
        unsafe {
            match memory {
                Memory::Pinned => call!(cuMemFreeHost(address as _)),
                Memory::Device | Memory::Managed => call!(cuMemFree_v2(address)),
            }
        }
    }

    fn free_bytes(&self) -> Result<usize> {
        let _current = self.enter()?;
        let mut free = 0;
        // SAFETY: the outputs outlive the call.
        unsafe { call!(cuMemGetInfo_v2(&mut free, &mut 0)) }.map(|()| free)
    }

    fn prefetch(&self, stream: Handle, address: u64, bytes: usize) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: a hint that changes no data, on a stream that is never destroyed.
        unsafe { call!(cuMemPrefetchAsync(address, bytes, self.device, stream as _)) }
    }

    fn create_stream(&self) -> Result<Handle> {
        let _current = self.enter()?;
        let mut stream = null_mut();
        // SAFETY: the output outlives the call.
        unsafe { call!(cuStreamCreate(&mut stream, NON_BLOCKING)) }.map(|()| stream as Handle)
    }

    fn synchronize_stream(&self, stream: Handle) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: streams are never destroyed.
        unsafe { call!(cuStreamSynchronize(stream as _)) }
    }

    fn synchronize_device(&self) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: it only waits.
        unsafe { call!(cuCtxSynchronize()) }
    }

    fn create_event(&self) -> Result<Handle> {
        let _current = self.enter()?;
        let mut event = null_mut();
        // SAFETY: the output outlives the call.
        unsafe { call!(cuEventCreate(&mut event, NO_TIMING)) }.map(|()| event as Handle)
    }

    fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: streams and events are never destroyed.
        unsafe { call!(cuEventRecord(event as _, stream as _)) }
    }

    fn event_is_complete(&self, event: Handle) -> Result<bool> {
        let _current = self.enter()?;
        // SAFETY: events are never destroyed.
        match unsafe { sys::cuEventQuery(event as _) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            result => check(result, "cuEventQuery").map(|()| true),
        }
    }

    fn synchronize_event(&self, event: Handle) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: events are never destroyed.
        unsafe { call!(cuEventSynchronize(event as _)) }
    }

    fn wait_for_event(&self, stream: Handle, event: Handle) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: streams and events are never destroyed.
        unsafe { call!(cuStreamWaitEvent(stream as _, event as _, 0)) }
    }

    fn function(&self, image: &'static Image, name: &'static CStr) -> Result<Handle> {
        let key = image.0.as_ptr() as usize;
        let mut code = lock(&self.code);
        if let Some(&function) = code.functions.get(&(key, name)) {
            return Ok(function);
        }
        if image.0.is_empty() {
            return Err(Error::NoKernels);
        }
        let _current = self.enter()?;
        let mut module: sys::CUmodule = code
            .modules
            .get(&key)
            .map_or(null_mut(), |&module| module as _);
        if module.is_null() {
            // SAFETY: the image is a whole, aligned fatbin that lives for ever.
            unsafe { call!(cuModuleLoadData(&mut module, image.0.as_ptr().cast())) }?;
            code.modules.insert(key, module as Handle);
        }
        let function = self.prepare_function(module as Handle, name)?;
        code.functions.insert((key, name), function);
        Ok(function)
    }

    unsafe fn enqueue(&self, stream: Handle, operation: &Operation) -> Result<()> {
        let _current = self.enter()?;
        let stream = stream as sys::CUstream;
        // SAFETY: the caller vouches for the memory. The driver copies the arguments at the call.
        unsafe {
            match *operation {
                Operation::Copy { from, to, bytes } => {
                    call!(cuMemcpyAsync(to, from, bytes, stream))
                }
                Operation::Fill { to, byte, bytes } => {
                    call!(cuMemsetD8Async(to, byte, bytes, stream))
                }
                Operation::Kernel {
                    name,
                    function,
                    shape,
                    ref arguments,
                } => {
                    let ([x, y], mut pointers) = (shape.grid, arguments.pointers());
                    let result = sys::cuLaunchKernel(
                        function as _,
                        x,
                        y,
                        1,
                        shape.block,
                        1,
                        1,
                        shape.shared_bytes,
                        stream,
                        pointers.as_mut_ptr(),
                        null_mut(),
                    );
                    check(result, name.to_str().unwrap_or("cuLaunchKernel"))
                }
            }
        }
    }

    fn instantiate(&'static self, operations: &[Operation]) -> Result<Box<dyn Replay>> {
        Ok(Box::new(CudaGraph::new(self, operations)?))
    }
}
