//! Locks and atomics: the standard ones, or those through which a model checker picks who runs next.

#[cfg(not(all(test, feature = "model-check")))]
use std::sync as chosen;

pub(crate) use chosen::{Mutex, MutexGuard, atomic};
#[cfg(all(test, feature = "model-check"))]
use shuttle::sync as chosen;

/// Locks a mutex whose data stays valid if a holder panics, as all of this crate's do.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
