//! How every call into the libraries runs: without the GIL, on threads that exist after a fork,
//! with its engine to itself, and open to Ctrl-C.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant};
use std::{process, ptr};

use hepaccel::{Monitor, Options};
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::Result;

/// Looking for signals takes the GIL, which a busy interpreter gives up only every 5 ms.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(200);

/// The process that last started threads and, unless they are rayon's global pool, their pool.
/// It is locked only under the GIL, and so never during a fork.
static THREADS: Mutex<Option<(u32, Option<&ThreadPool>)>> = Mutex::new(None);

thread_local! {
    static LAST_LOOK: Cell<Instant> = Cell::new(Instant::now());
    static INTERRUPTION: Cell<Option<PyErr>> = const { Cell::new(None) };
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` without the GIL.
pub fn compute<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool = pool_of_forked_process(py)?;
    py.detach(|| on(pool, work))
}

fn on<T: Send>(pool: Option<&ThreadPool>, work: impl FnOnce() -> T + Send) -> T {
    LAST_LOOK.set(Instant::now());
    match pool {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// A number that no other living thread has.
fn this_thread() -> usize {
    LAST_LOOK.with(|local| ptr::from_ref(local).addr())
}

/// A fork copies rayon's global pool without its threads, so a child makes a pool of its own.
fn pool_of_forked_process(_: Python<'_>) -> PyResult<Option<&'static ThreadPool>> {
    let (mut threads, this_process) = (lock(&THREADS), process::id());
    let builder = || ThreadPoolBuilder::new().num_threads(hepaccel::granted_cores());
    let started = match *threads {
        Some((process, pool)) if process == this_process => return Ok(pool),
        Some(_) => builder()
            .build()
            .map(|pool| Some(&*Box::leak(Box::new(pool)))),
        None => builder().build_global().map(|()| None),
    };
    let pool = started.map_err(|cause| PyRuntimeError::new_err(format!("no threads: {cause}")))?;
    *threads = Some((this_process, pool));
    Ok(pool)
}

/// Whether a signal's handler has raised an exception, which [`interruption`] then gives.
pub fn is_interrupted() -> bool {
    if LAST_LOOK.get().elapsed() < SIGNAL_INTERVAL {
        return false;
    }
    let raised = Python::try_attach(|py| py.check_signals().err()).flatten();
    let is_raised = raised.is_some();
    INTERRUPTION.set(raised);
    LAST_LOOK.set(Instant::now());
    is_raised
}

pub fn interruption() -> PyErr {
    INTERRUPTION
        .take()
        .unwrap_or_else(|| PyKeyboardInterrupt::new_err(()))
}

/// For the loaders of the command's library.
pub fn interruptible_options(gpu: Option<usize>) -> Options {
    let mut options = Options::default();
    options.backend = crate::backend(gpu);
    options.monitor = Some(Monitor::new(|_| match is_interrupted() {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    }));
    options
}

/// An engine that threads take turns with. A turn that could never come is an error.
pub struct Exclusive<T> {
    engine: Mutex<T>,
    last_process: AtomicU32,
    holding_thread: AtomicUsize,
}

impl<T: Send> Exclusive<T> {
    pub fn new(engine: T) -> Self {
        Self {
            engine: Mutex::new(engine),
            last_process: process::id().into(),
            holding_thread: 0.into(),
        }
    }

    /// [`compute`], with the engine.
    pub fn compute<U: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut T) -> Result<U> + Send,
    ) -> Result<U> {
        let pool = pool_of_forked_process(py)?;
        // A thread of the pool must not wait for the engine: the one that has it may need it.
        py.detach(|| {
            self.with(|engine| {
                on(pool, || {
                    self.holding_thread.store(this_thread(), Relaxed);
                    work(engine)
                })
            })
        })
    }

    /// Call it without the GIL, which the thread that has the engine may need.
    pub fn with<U>(&self, work: impl FnOnce(&mut T) -> Result<U>) -> Result<U> {
        let refuse = |why| Err(PyRuntimeError::new_err(why).into());
        let mut engine = match self.engine.try_lock() {
            Ok(engine) => engine,
            Err(TryLockError::Poisoned(_)) => {
                return refuse("this object failed in an earlier call: make a new one");
            }
            Err(_) if self.last_process.load(Relaxed) != process::id() => {
                return refuse(
                    "another thread was using this object when the process was forked: make a new one",
                );
            }
            Err(_) if self.holding_thread.load(Relaxed) == this_thread() => {
                return refuse("this object cannot be used from its own callback");
            }
            Err(_) => lock(&self.engine),
        };
        self.last_process.store(process::id(), Relaxed);
        self.holding_thread.store(this_thread(), Relaxed);
        let result = work(&mut engine);
        self.holding_thread.store(0, Relaxed);
        result
    }
}
