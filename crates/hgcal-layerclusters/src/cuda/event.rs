//! An event's hits as one array of words, in pinned and in device memory.

use std::ops::Range;

use gpu_core::{Batch, DeviceBuffer, DevicePtr, PinnedBuffer, Stream};

use super::kernels::HitsView;
use super::resident::{DeviceHits, copy_column};
use crate::hits::COLUMNS;
use crate::rules::Rules;
use crate::{Error, Hits};

/// The columns that are present follow one another, in the order of [`COLUMNS`].
#[derive(Clone, Copy)]
struct Layout {
    len: usize,
    present: [bool; COLUMNS.len()],
}

impl Layout {
    const EMPTY: Self = Self {
        len: 0,
        present: [false; COLUMNS.len()],
    };

    fn n_present(&self) -> usize {
        self.present.iter().filter(|&&present| present).count()
    }

    fn n_words(&self) -> usize {
        self.len * self.n_present()
    }

    /// Each column's first word.
    fn starts(&self) -> [Option<usize>; COLUMNS.len()] {
        let mut starts = (0..).map(|index| index * self.len);
        self.present
            .map(|present| present.then(|| starts.next()).flatten())
    }

    fn hits<'a>(&self, words: &'a [u32]) -> Hits<'a> {
        Hits::from_columns(
            self.starts()
                .map(|start| Some(&words[start?..][..self.len])),
        )
    }
}

/// An event's hits in page-locked memory, from where the GPU fetches them at the bus's full speed.
///
/// [`GpuClusterer::pin`](crate::GpuClusterer::pin) makes one. A reader thread can fill the next
/// while the GPU works on this one.
pub struct PinnedHits {
    layout: Layout,
    words: PinnedBuffer<u32>,
    stream: Stream,
}

impl PinnedHits {
    pub(super) fn new(stream: &Stream) -> Result<Self, Error> {
        let words = PinnedBuffer::new(0, stream)?;
        Ok(Self {
            layout: Layout::EMPTY,
            words,
            stream: stream.clone(),
        })
    }

    /// Replaces the event, in the same memory if it fits.
    ///
    /// # Errors
    /// The columns differ in length, lack a companion or are too long, or memory is short.
    pub fn fill(&mut self, hits: &Hits) -> Result<(), Error> {
        hits.check_lengths()?;
        let columns = hits.columns();
        let layout = Layout {
            len: hits.len(),
            present: columns.map(|column| column.is_some()),
        };
        self.words.grow(layout.n_words(), &self.stream)?;
        let places = self.words.as_mut_slice()?.chunks_mut(layout.len.max(1));
        for (column, place) in columns.into_iter().flatten().zip(places) {
            place[..layout.len].copy_from_slice(column);
        }
        self.layout = layout;
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.layout.len
    }

    pub(super) fn layer(&self) -> Result<&[i32], Error> {
        Ok(self.layout.hits(self.words.as_slice()?).layer)
    }
}

/// The event that the kernels work on.
pub(super) struct LoadedHits {
    layout: Layout,
    words: DeviceBuffer<u32>,
}

impl LoadedHits {
    pub fn new(stream: &Stream) -> Result<Self, Error> {
        Ok(Self {
            layout: Layout::EMPTY,
            words: DeviceBuffer::new(0, stream)?,
        })
    }

    pub fn len(&self) -> usize {
        self.layout.len
    }

    pub fn has_times(&self) -> bool {
        COLUMNS
            .iter()
            .zip(self.layout.present)
            .any(|column| column == (&"time", true))
    }

    pub fn clear(&mut self) {
        self.layout = Layout::EMPTY;
    }

    /// Queues a copy of those rows, which become the whole event here.
    pub fn upload(
        &mut self,
        from: &PinnedHits,
        rows: Range<usize>,
        stream: &Stream,
    ) -> Result<(), Error> {
        let layout = Layout {
            len: rows.len(),
            ..from.layout
        };
        self.clear();
        self.words.grow(layout.n_words(), stream)?;
        let mut batch = stream.batch();
        if rows.len() == from.len() {
            batch.upload_range(&from.words, 0..layout.n_words(), &self.words, 0)?;
        } else {
            for column in 0..layout.n_present() {
                let source = column * from.len() + rows.start..column * from.len() + rows.end;
                batch.upload_range(&from.words, source, &self.words, column * layout.len)?;
            }
        }
        batch.submit()?;
        self.layout = layout;
        Ok(())
    }

    /// Queues a copy of columns that are on the device already.
    pub fn load(&mut self, from: &DeviceHits, stream: &Stream) -> Result<(), Error> {
        self.clear();
        let mut batch = stream.batch();
        let columns = from.columns(&mut batch)?;
        let layout = Layout {
            len: from.x.len(),
            present: columns.map(|column| column.is_some()),
        };
        self.words.grow(layout.n_words(), stream)?;
        let words = batch.output(&self.words);
        for (column, start) in columns
            .into_iter()
            .flatten()
            .zip(layout.starts().into_iter().flatten())
        {
            // SAFETY: the lengths were checked, and `words` has room for every column.
            unsafe { copy_column(&mut batch, column, words.offset(start), layout.len) }?;
        }
        batch.submit()?;
        self.layout = layout;
        Ok(())
    }

    pub fn view<'a>(&'a self, batch: &mut Batch<'a>, order: DevicePtr<u32>) -> HitsView {
        let words = batch.input(&self.words);
        let [
            x,
            y,
            layer,
            energy,
            z,
            sigma_noise,
            detid,
            cut_noise,
            time,
            time_error,
            eta,
            phi,
            ieta,
            iphi,
        ] = self.layout.starts().map(|start| {
            start.map_or_else(DevicePtr::<f32>::null, |start| words.offset(start).cast())
        });
        HitsView {
            x,
            y,
            layer: layer.cast(),
            energy,
            z,
            sigma_noise,
            detid: detid.cast(),
            cut_noise,
            time,
            time_error,
            eta,
            phi,
            ieta: ieta.cast(),
            iphi: iphi.cast(),
            order,
            n: self.layout.len as u64,
        }
    }

    /// Fetches hits that the kernels refused, to name the row at fault just as the CPU path does.
    pub fn find_fault(&self, rules: &Rules, stream: &Stream) -> Error {
        let check = || {
            let words = self.words.read(0..self.layout.n_words(), stream)?;
            let hits = self.layout.hits(&words);
            hits.check_values(rules)?;
            hits.order()
        };
        check().expect_err("the kernels and the host apply the same checks")
    }
}
