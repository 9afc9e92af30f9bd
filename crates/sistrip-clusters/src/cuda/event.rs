//! An event's strip fragments in pinned and in device memory.
//!
//! Both hold a [`Span`] per FED and then the fragments, so that one copy moves an event.

use std::collections::HashMap;
use std::fmt;

use gpu_core::{DeviceBox, DeviceBuffer, Launch, PinnedBuffer, Stream};

use super::grown;
use crate::detector::N_FEDS;
use crate::error::Result;
use crate::format::{FragmentIndex, RawEvent, count_words};
use crate::kernels::{SistripFindLandmarks, Span};

const SPANS_BYTES: usize = N_FEDS * size_of::<Span>();
/// Three for each fragment of all CMS's detectors.
const USUAL_LANDMARKS: usize = 4096;
const LANDMARK_BLOCK: u32 = 256;

/// An event in pinned host memory, without the fragments of other detectors.
pub struct PinnedEvent {
    bytes: PinnedBuffer<u8>,
    n_bytes: usize,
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
        let bytes = PinnedBuffer::new(0, stream)?;
        Ok(Self {
            bytes,
            n_bytes: 0,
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
        let needed = SPANS_BYTES
            + index
                .spans
                .iter()
                .map(|span| span.len as usize)
                .sum::<usize>();
        self.bytes
            .grow(grown(self.bytes.len(), needed), &self.stream)?;
        let (spans, fragments) = self.bytes.as_mut_slice()?.split_at_mut(SPANS_BYTES);
        let mut n_bytes = 0;
        for (moved, span) in bytemuck::cast_slice_mut(spans).iter_mut().zip(&index.spans) {
            *moved = Span {
                start: (SPANS_BYTES + n_bytes) as u32,
                len: span.len,
            };
            let bytes = &event.payload()[span.start as usize..][..span.len as usize];
            fragments[n_bytes..][..bytes.len()].copy_from_slice(bytes);
            n_bytes += bytes.len();
        }
        self.n_bytes = needed;
        self.index.copy_from(index);
        Ok(())
    }
}

/// An event in a GPU's memory.
pub struct DeviceEvent {
    pub(super) bytes: DeviceBuffer<u8>,
    pub(super) n_bytes: usize,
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

    /// Takes a payload that is on the device already, as [`RawEvent::new`] takes one on the host.
    /// It waits for the stream, and only the fragments' headers and trailers cross the bus.
    ///
    /// # Errors
    /// As [`RawEvent::new`]; [`crate::Error::Gpu`].
    pub fn from_payload(payload: &DeviceBuffer<u8>, stream: &Stream) -> Result<Self> {
        let _span = tracing::info_span!("strips.cuda.find_fragments").entered();
        let n_words = count_words(payload.len())?;
        let n_bytes = SPANS_BYTES + payload.len();
        let bytes = DeviceBuffer::new(n_bytes, stream)?;
        let mut batch = stream.batch();
        batch.copy_range(payload, 0..payload.len(), &bytes, SPANS_BYTES)?;
        batch.submit()?;
        let landmarks = find_landmarks(&bytes, n_words, stream)?;
        let index =
            FragmentIndex::by_walking(n_words, |at| landmarks.get(&at).copied().unwrap_or(0));
        let moved = |span: &Span| Span {
            start: span.start + SPANS_BYTES as u32,
            len: span.len,
        };
        let spans: Vec<Span> = index.spans.iter().map(moved).collect();
        bytes.write(0, bytemuck::cast_slice(&spans), stream)?;
        Ok(Self {
            bytes,
            n_bytes,
            index,
        })
    }

    pub(super) fn unset(stream: &Stream) -> Result<Self> {
        Ok(Self {
            bytes: DeviceBuffer::new(0, stream)?,
            n_bytes: 0,
            index: FragmentIndex::empty(),
        })
    }

    /// Queues the upload of another event, reusing the memory.
    ///
    /// # Errors
    /// [`crate::Error::Gpu`].
    pub fn set(&mut self, event: &PinnedEvent, stream: &Stream) -> Result<()> {
        self.bytes
            .grow(grown(self.bytes.len(), event.n_bytes), stream)?;
        let mut batch = stream.batch();
        batch.upload_range(&event.bytes, 0..event.n_bytes, &self.bytes, 0)?;
        batch.submit()?;
        self.n_bytes = event.n_bytes;
        self.index.copy_from(&event.index);
        Ok(())
    }
}

/// By index, those of the `n_words` after the spans that may begin or end a fragment.
fn find_landmarks(
    bytes: &DeviceBuffer<u8>,
    n_words: usize,
    stream: &Stream,
) -> Result<HashMap<usize, u64>> {
    let mut room = USUAL_LANDMARKS;
    loop {
        let (landmarks, count) = (DeviceBuffer::new(room, stream)?, DeviceBox::new(0, stream)?);
        let mut batch = stream.batch();
        let find = SistripFindLandmarks {
            words: batch.input(bytes).offset(SPANS_BYTES).cast(),
            n_words: n_words as u32,
            landmarks: batch.output(&landmarks),
            room: room as u32,
            n_landmarks: batch.output(&count),
        };
        // SAFETY: the buffer has that many aligned words after its spans, and the room is the list's.
        unsafe { batch.launch(Launch::covering(n_words, LANDMARK_BLOCK), find) }?;
        batch.submit()?;
        let count = count.get(stream)? as usize;
        if count <= room {
            let found = landmarks.read(0..count, stream)?.into_iter();
            return Ok(found
                .map(|landmark| (landmark.index as usize, landmark.word))
                .collect());
        }
        room = count;
    }
}

impl fmt::Debug for PinnedEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedEvent")
            .field("n_bytes", &self.n_bytes)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for DeviceEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceEvent")
            .field("n_bytes", &self.n_bytes)
            .finish_non_exhaustive()
    }
}
