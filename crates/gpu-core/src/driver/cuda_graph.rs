//! A chain of operations as a CUDA graph.
//!
//! Nodes are added one by one. Stream capture would forbid other threads some calls meanwhile.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use cust::sys;

use super::cuda::{Cuda, call};
use super::{Handle, Operation, Replay};
use crate::Result;

pub(super) struct CudaGraph {
    cuda: &'static Cuda,
    graph: sys::CUgraph,
    executable: sys::CUgraphExec,
    nodes: Vec<sys::CUgraphNode>,
}

// SAFETY: the driver lets any thread use a graph, one at a time, and this type is not `Sync`.
unsafe impl Send for CudaGraph {}

enum Node {
    Copy(sys::CUDA_MEMCPY3D),
    Fill(sys::CUDA_MEMSET_NODE_PARAMS),
    Kernel(sys::CUDA_KERNEL_NODE_PARAMS),
}

impl Node {
    /// A kernel's node points into `pointers`, and those into `operation`.
    fn describe(operation: &Operation, pointers: &mut Vec<*mut c_void>) -> Self {
        let unified = sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED;
        match *operation {
            Operation::Copy { from, to, bytes } => Self::Copy(sys::CUDA_MEMCPY3D {
                srcXInBytes: 0,
                srcY: 0,
                srcZ: 0,
                srcLOD: 0,
                srcMemoryType: unified,
                srcHost: null(),
                srcDevice: from,
                srcArray: null_mut(),
                reserved0: null_mut(),
                srcPitch: 0,
                srcHeight: 0,
                dstXInBytes: 0,
                dstY: 0,
                dstZ: 0,
                dstLOD: 0,
                dstMemoryType: unified,
                dstHost: null_mut(),
                dstDevice: to,
                dstArray: null_mut(),
                reserved1: null_mut(),
                dstPitch: 0,
                dstHeight: 0,
                WidthInBytes: bytes,
                Height: 1,
                Depth: 1,
            }),
            Operation::Fill { to, byte, bytes } => Self::Fill(sys::CUDA_MEMSET_NODE_PARAMS {
                dst: to,
                pitch: 0,
                value: byte.into(),
                elementSize: 1,
                width: bytes,
                height: 1,
            }),
            Operation::Kernel {
                function,
                shape,
                ref arguments,
                ..
            } => {
                *pointers = arguments.pointers();
                Self::Kernel(sys::CUDA_KERNEL_NODE_PARAMS {
                    func: function as _,
                    gridDimX: shape.grid[0],
                    gridDimY: shape.grid[1],
                    gridDimZ: 1,
                    blockDimX: shape.block,
                    blockDimY: 1,
                    blockDimZ: 1,
                    sharedMemBytes: shape.shared_bytes,
                    kernelParams: pointers.as_mut_ptr(),
                    extra: null_mut(),
                })
            }
        }
    }
}

impl CudaGraph {
    pub(super) fn new(cuda: &'static Cuda, operations: &[Operation]) -> Result<Self> {
        let _current = cuda.enter()?;
        let mut built = Self {
            cuda,
            graph: null_mut(),
            executable: null_mut(),
            nodes: Vec::new(),
        };
        // SAFETY: the output outlives the call.
        unsafe { call!(cuGraphCreate(&mut built.graph, 0)) }?;
        operations
            .iter()
            .try_for_each(|operation| built.append(operation))?;
        // SAFETY: the graph is alive, and the output outlives the call.
        unsafe {
            call!(cuGraphInstantiateWithFlags(
                &mut built.executable,
                built.graph,
                0
            ))
        }?;
        Ok(built)
    }

    fn append(&mut self, operation: &Operation) -> Result<()> {
        let (graph, context) = (self.graph, self.cuda.context());
        let (after, n) = self
            .nodes
            .last()
            .map_or((null(), 0), |last| (std::ptr::from_ref(last), 1));
        let (mut node, mut pointers) = (null_mut(), Vec::new());
        // SAFETY: the graph is alive, and the driver copies all that the description points to.
        unsafe {
            match &Node::describe(operation, &mut pointers) {
                Node::Copy(copy) => call!(cuGraphAddMemcpyNode(
                    &mut node, graph, after, n, copy, context
                )),
                Node::Fill(fill) => call!(cuGraphAddMemsetNode(
                    &mut node, graph, after, n, fill, context
                )),
                Node::Kernel(kernel) => {
                    call!(cuGraphAddKernelNode(&mut node, graph, after, n, kernel))
                }
            }
        }?;
        self.nodes.push(node);
        Ok(())
    }
}

impl Replay for CudaGraph {
    fn update(&mut self, step: usize, operation: &Operation) -> Result<()> {
        let _current = self.cuda.enter()?;
        let (graph, node, context) = (self.executable, self.nodes[step], self.cuda.context());
        let mut pointers = Vec::new();
        // SAFETY: as in `append`. Launches already queued keep their old parameters.
        unsafe {
            match &Node::describe(operation, &mut pointers) {
                Node::Copy(copy) => {
                    call!(cuGraphExecMemcpyNodeSetParams(graph, node, copy, context))
                }
                Node::Fill(fill) => {
                    call!(cuGraphExecMemsetNodeSetParams(graph, node, fill, context))
                }
                Node::Kernel(kernel) => call!(cuGraphExecKernelNodeSetParams(graph, node, kernel)),
            }
        }
    }

    unsafe fn launch(&self, stream: Handle) -> Result<()> {
        let _current = self.cuda.enter()?;
        // SAFETY: the caller vouches for the memory.
        unsafe { call!(cuGraphLaunch(self.executable, stream as _)) }
    }
}

impl Drop for CudaGraph {
    fn drop(&mut self) {
        let _current = self.cuda.enter();
        // SAFETY: both handles are ours. The driver keeps a running graph until it ends.
        unsafe {
            if !self.executable.is_null() {
                sys::cuGraphExecDestroy(self.executable);
            }
            if !self.graph.is_null() {
                sys::cuGraphDestroy(self.graph);
            }
        }
    }
}
