//! An event's strip fragments in pinned and in device memory.
//!
//! Both hold a [`Span`] per FED and then the fragments, so that one copy moves an event.

use std::fmt;

use gpu_core::{DeviceBuffer, PinnedBuffer, Stream};

use super::grown;
use crate::detector::N_FEDS;
use crate::error::Result;
use crate::format::{FragmentIndex, RawEvent};
use crate::kernels::Span;

/// An event in pinned host memory, without the fragments of other detectors.
pub struct PinnedEvent {
    words: PinnedBuffer<u64>,
    n_words: usize,
    index: FragmentIndex,
    stream: Stream,
}

impl PinnedEvent {
    /// Copies an event.
    ///
    /// # Errors
    /// [`crate::Error::Gpu`] if memory is short.
    pub fn new(event: &RawEvent, stream: &Stream) -> Result<Self> {
        let mut pinned = Self::unset(stream)?;
        pinned.set(event).map(|()| pinned)
    }

    pub(super) fn unset(stream: &Stream) -> Result<Self> {
        let words = PinnedBuffer::new(0, stream)?;
        Ok(Self {
            words,
            n_words: 0,
            index: FragmentIndex::empty(),
            stream: stream.clone(),
        })
    }

    /// Replaces the event, reusing the memory. It waits for queued copies of the old one.
    ///
    /// # Errors
    /// [`crate::Error::Gpu`].
    pub fn set(&mut self, event: &RawEvent) -> Result<()> {
        let _span = tracing::info_span!("strips.pin_event").entered();
        let index = event.index();
        let n_words = N_FEDS
            + index
                .spans
                .iter()
                .map(|span| span.len as usize / 8)
                .sum::<usize>();
        self.words
            .grow(grown(self.words.len(), n_words), &self.stream)?;
        let (spans, fragments) = self.words.as_mut_slice()?.split_at_mut(N_FEDS);
        let fragments: &mut [u8] = bytemuck::cast_slice_mut(fragments);
        let mut n_bytes = 0;
        for (moved, span) in bytemuck::cast_slice_mut(spans).iter_mut().zip(&index.spans) {
            *moved = Span {
                start: (8 * N_FEDS + n_bytes) as u32,
                len: span.len,
            };
            let bytes = &event.payload()[span.start as usize..][..span.len as usize];
            fragments[n_bytes..][..bytes.len()].copy_from_slice(bytes);
            n_bytes += bytes.len();
        }
        self.n_words = n_words;
        self.index.copy_from(index);
        Ok(())
    }
}

/// An event in a GPU's memory.
pub struct DeviceEvent {
    pub(super) words: DeviceBuffer<u64>,
    n_words: usize,
    pub(super) index: FragmentIndex,
}

impl DeviceEvent {
    /// Queues the upload of an event.
    ///
    /// # Errors
    /// [`crate::Error::Gpu`].
    pub fn new(event: &PinnedEvent, stream: &Stream) -> Result<Self> {
        let mut uploaded = Self::unset(stream)?;
        uploaded.set(event, stream).map(|()| uploaded)
    }

    pub(super) fn unset(stream: &Stream) -> Result<Self> {
        Ok(Self {
            words: DeviceBuffer::new(0, stream)?,
            n_words: 0,
            index: FragmentIndex::empty(),
        })
    }

    /// Queues the upload of another event, reusing the memory.
    ///
    /// # Errors
    /// [`crate::Error::Gpu`].
    pub fn set(&mut self, event: &PinnedEvent, stream: &Stream) -> Result<()> {
        self.words
            .grow(grown(self.words.len(), event.n_words), stream)?;
        let mut batch = stream.batch();
        batch.upload_range(&event.words, 0..event.n_words, &self.words, 0)?;
        batch.submit()?;
        self.n_words = event.n_words;
        self.index.copy_from(&event.index);
        Ok(())
    }

    pub(super) fn n_bytes(&self) -> usize {
        8 * self.n_words
    }
}

impl fmt::Debug for PinnedEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedEvent")
            .field("n_words", &self.n_words)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for DeviceEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceEvent")
            .field("n_words", &self.n_words)
            .finish_non_exhaustive()
    }
}
