//! Constants that are uploaded once per device.

use std::sync::OnceLock;

use crate::device::MAX_DEVICES;
use crate::sync::Mutex;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::{Error, Event, Stream, lock};

/// The device copies of one set of constants, each made when a stream of that device first asks.
///
/// Making one needs no GPU. Share it between threads and streams.
pub struct EsProduct<T> {
    slots: Box<[Slot<T>]>,
}

struct Slot<T> {
    uploading: Mutex<()>,
    uploaded: OnceLock<Box<Uploaded<T>>>,
}

struct Uploaded<T> {
    payload: T,
    end_of_upload: Event,
    is_ready: AtomicBool,
}

impl<T> EsProduct<T> {
    /// A product that no device has yet.
    pub fn new() -> Self {
        let empty = |_| Slot {
            uploading: Mutex::new(()),
            uploaded: OnceLock::new(),
        };
        Self {
            slots: (0..MAX_DEVICES).map(empty).collect(),
        }
    }

    /// The payload on the stream's device. Work submitted to `stream` afterwards sees it complete;
    /// the host does not wait for the device.
    ///
    /// The first caller on a device runs `upload`, which allocates and queues copies on the stream
    /// it is given, and must not call `get` on this product. Other callers wait for it to return.
    ///
    /// # Errors
    /// If `upload` or the driver fails. After a failed or panicking upload nothing is kept, and the
    /// next caller tries again.
    #[inline]
    pub fn get<E: From<Error>>(
        &self,
        stream: &Stream,
        upload: impl FnOnce(&Stream) -> Result<T, E>,
    ) -> Result<&T, E> {
        let slot = &self.slots[stream.queue().device.0.ordinal];
        match slot.uploaded.get() {
            Some(uploaded) if uploaded.is_ready.load(Ordering::Acquire) => Ok(&uploaded.payload),
            _ => slot.get_unready(stream, upload),
        }
    }
}

impl<T> Slot<T> {
    #[cold]
    fn get_unready<E: From<Error>>(
        &self,
        stream: &Stream,
        upload: impl FnOnce(&Stream) -> Result<T, E>,
    ) -> Result<&T, E> {
        let only_uploader = lock(&self.uploading);
        let Some(uploaded) = self.uploaded.get() else {
            let payload = upload(stream)?;
            let end_of_upload = stream.record()?;
            let uploaded = Uploaded {
                payload,
                end_of_upload,
                is_ready: AtomicBool::new(false),
            };
            return Ok(&self.uploaded.get_or_init(|| Box::new(uploaded)).payload);
        };
        drop(only_uploader);
        let event = &uploaded.end_of_upload;
        if event.is_complete()? {
            uploaded.is_ready.store(true, Ordering::Release);
        } else if !stream.queue().follows(event.queue, event.ticket) {
            stream.wait(event)?;
        }
        Ok(&uploaded.payload)
    }
}

impl<T> Default for EsProduct<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> std::fmt::Debug for EsProduct<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let n_devices = self
            .slots
            .iter()
            .filter(|slot| slot.uploaded.get().is_some())
            .count();
        f.debug_struct("EsProduct")
            .field("n_devices", &n_devices)
            .finish()
    }
}
