//! One event's raw bytes, and where each strip FED's fragment lies in them.

use bytemuck::Zeroable;

use super::daq::{Header, Trailer};
use crate::detector::{N_FEDS, fed_index};
use crate::dropped::{DropReason, Dropped};
use crate::error::{Error, Result, check_limit};
use crate::kernels::Span;

/// Twenty times a strip event that is not zero suppressed, and small enough for 32-bit offsets.
pub(super) const MAX_EVENT_BYTES: usize = 1 << 29;

/// What names an event in CMS.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId {
    /// The run.
    pub run: u32,
    /// The luminosity section.
    pub lumi: u32,
    /// The event number.
    pub event: u32,
}

/// The FED fragments of one event.
#[derive(Clone)]
pub struct RawEvent {
    id: EventId,
    payload: Vec<u8>,
    index: FragmentIndex,
}

#[derive(Clone)]
pub(crate) struct FragmentIndex {
    /// Per strip FED: whole words inside the payload; empty if it has no fragment.
    pub spans: Vec<Span>,
    /// What was lost before any fragment was opened.
    pub drops: Vec<Dropped>,
}

impl RawEvent {
    /// Takes the fragments of any detectors end to end, as an FRD file holds them, and finds the
    /// strip FEDs' by walking back from trailer to header.
    ///
    /// The walk steps over a damaged stretch, which an engine reports as [`DropReason::Unframed`].
    ///
    /// # Errors
    /// [`Error::Format`] unless the payload is whole 64-bit words; [`Error::TooLarge`] past 512 MiB.
    pub fn new(id: EventId, payload: Vec<u8>) -> Result<Self> {
        let words = payload.as_chunks().0;
        let index = FragmentIndex::by_walking(count_words(payload.len())?, |at| {
            u64::from_le_bytes(words[at])
        });
        Ok(Self { id, payload, index })
    }

    /// Takes fragments that are already apart, each with its FED id, as a framework holds them.
    /// Empty ones and those of other detectors are skipped.
    ///
    /// # Errors
    /// [`Error::TooLarge`] past 512 MiB.
    pub fn from_fragments<B: AsRef<[u8]>>(
        id: EventId,
        fragments: impl IntoIterator<Item = (u16, B)>,
    ) -> Result<Self> {
        let mut payload = Vec::new();
        let mut index = FragmentIndex::empty();
        for (fed_id, bytes) in fragments {
            let bytes = bytes.as_ref();
            let Some(fed) = fed_index(fed_id).filter(|_| !bytes.is_empty()) else {
                continue;
            };
            if index.spans[fed].len != 0 {
                index
                    .drops
                    .push(Dropped::fragment(fed, DropReason::Duplicate));
            } else if !bytes.len().is_multiple_of(8) {
                index
                    .drops
                    .push(Dropped::fragment(fed, DropReason::BadLength));
            } else {
                check_limit(
                    "bytes in one event",
                    payload.len() + bytes.len(),
                    MAX_EVENT_BYTES,
                )?;
                index.spans[fed] = Span {
                    start: payload.len() as u32,
                    len: bytes.len() as u32,
                };
                payload.extend_from_slice(bytes);
            }
        }
        Ok(Self { id, payload, index })
    }

    /// The run, luminosity section and event number.
    pub fn id(&self) -> EventId {
        self.id
    }

    /// All fragments, end to end.
    pub fn payload(&self) -> &[u8] {
        &self.payload
    }

    /// The strip FEDs' fragments with their ids, by rising id.
    pub fn fragments(&self) -> impl Iterator<Item = (u16, &[u8])> {
        let spans = crate::detector::FED_IDS
            .zip(&self.index.spans)
            .filter(|(_, span)| span.len != 0);
        spans.map(|(fed_id, span)| {
            (
                fed_id,
                &self.payload[span.start as usize..][..span.len as usize],
            )
        })
    }

    pub(crate) fn index(&self) -> &FragmentIndex {
        &self.index
    }
}

impl std::fmt::Debug for RawEvent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RawEvent")
            .field("id", &self.id)
            .field("bytes", &self.payload.len())
            .finish_non_exhaustive()
    }
}

/// The words in a payload of that many bytes, if it is one that [`RawEvent::new`] takes.
pub(crate) fn count_words(n_bytes: usize) -> Result<usize> {
    check_limit("bytes in one event", n_bytes, MAX_EVENT_BYTES)?;
    if !n_bytes.is_multiple_of(8) {
        let problem = format!("a payload of {n_bytes} bytes is not whole 64-bit words");
        return Err(Error::Format { offset: 0, problem });
    }
    Ok(n_bytes / 8)
}

impl FragmentIndex {
    pub fn empty() -> Self {
        Self {
            spans: vec![Span::zeroed(); N_FEDS],
            drops: Vec::new(),
        }
    }

    /// `clone_from`, without an allocation.
    pub fn copy_from(&mut self, other: &Self) {
        self.spans.clone_from(&other.spans);
        self.drops.clone_from(&other.drops);
    }

    /// `word` may give 0 for all words but those that `sistrip_find_landmarks` lists.
    pub fn by_walking(n_words: usize, word: impl Fn(usize) -> u64) -> Self {
        let header_at = |start: usize| Header(word(start));
        let trailer_before = |end: usize| Trailer(word(end - 1));
        let start_of_fragment_before = |end: usize| {
            let trailer = trailer_before(end);
            let start = end.checked_sub(trailer.n_words())?;
            (trailer.has_marker() && trailer.n_words() >= 2 && header_at(start).has_marker())
                .then_some(start)
        };

        let mut index = Self::empty();
        let mut end = n_words;
        while end > 0 {
            if let Some(start) = start_of_fragment_before(end) {
                if let Some(fed) = fed_index(header_at(start).fed_id()) {
                    let span = Span {
                        start: 8 * start as u32,
                        len: 8 * (end - start) as u32,
                    };
                    if std::mem::replace(&mut index.spans[fed], span).len != 0 {
                        index
                            .drops
                            .push(Dropped::fragment(fed, DropReason::Duplicate));
                    }
                }
                end = start;
            } else {
                // Samples can look like a trailer, so one found by searching must meet more tests.
                let is_boundary = |&end: &usize| {
                    trailer_before(end).reserved_bits_are_clear()
                        && start_of_fragment_before(end).is_some()
                };
                end = (1..end).rev().find(is_boundary).unwrap_or(0);
                let fed_id = Some(header_at(end).fed_id()).filter(|&id| fed_index(id).is_some());
                index.drops.push(Dropped {
                    fed_id,
                    fed_ch: None,
                    reason: DropReason::Unframed,
                });
            }
        }
        index
    }
}
