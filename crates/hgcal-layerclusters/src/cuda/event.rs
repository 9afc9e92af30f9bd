//! An event's hits as one array of words, in pinned and in device memory.

use std::ops::Range;

use bytemuck::{Pod, cast_slice};
use gpu_core::{Batch, DeviceBuffer, DevicePtr, PinnedBuffer, Stream};

use super::kernels::HitsView;
use crate::{Error, Hits};

/// The columns of [`Hits`], in the order in which those present are stored.
#[derive(Clone, Copy)]
enum Column {
    X,
    Y,
    Layer,
    Energy,
    Z,
    SigmaNoise,
    Detid,
}

const N_COLUMNS: usize = 7;

#[derive(Clone, Copy)]
struct Layout {
    len: usize,
    present: [bool; N_COLUMNS],
}

impl Layout {
    const EMPTY: Self = Self {
        len: 0,
        present: [true; N_COLUMNS],
    };

    fn n_present(&self, before: usize) -> usize {
        self.present[..before]
            .iter()
            .filter(|&&present| present)
            .count()
    }

    fn n_words(&self) -> usize {
        self.len * self.n_present(N_COLUMNS)
    }

    fn start(&self, column: Column) -> Option<usize> {
        self.present[column as usize].then(|| self.len * self.n_present(column as usize))
    }

    fn column<'a, T: Pod>(&self, words: &'a [u32], column: Column) -> Option<&'a [T]> {
        self.start(column)
            .map(|start| cast_slice(&words[start..start + self.len]))
    }

    fn pointer<T>(&self, words: DevicePtr<u32>, column: Column) -> DevicePtr<T> {
        self.start(column)
            .map_or_else(DevicePtr::null, |start| words.offset(start).cast())
    }

    fn hits<'a>(&self, words: &'a [u32]) -> Hits<'a> {
        Hits {
            x: self.column(words, Column::X).unwrap_or_default(),
            y: self.column(words, Column::Y).unwrap_or_default(),
            layer: self.column(words, Column::Layer).unwrap_or_default(),
            energy: self.column(words, Column::Energy).unwrap_or_default(),
            z: self.column(words, Column::Z),
            sigma_noise: self.column(words, Column::SigmaNoise),
            detid: self.column(words, Column::Detid),
        }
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
    /// The columns differ in length or are too long, or memory is short.
    pub fn fill(&mut self, hits: &Hits) -> Result<(), Error> {
        hits.check_lengths()?;
        let columns: [Option<&[u32]>; N_COLUMNS] = [
            Some(cast_slice(hits.x)),
            Some(cast_slice(hits.y)),
            Some(cast_slice(hits.layer)),
            Some(cast_slice(hits.energy)),
            hits.z.map(cast_slice),
            hits.sigma_noise.map(cast_slice),
            hits.detid,
        ];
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

pub(super) struct DeviceHits {
    layout: Layout,
    words: DeviceBuffer<u32>,
}

impl DeviceHits {
    pub fn new(stream: &Stream) -> Result<Self, Error> {
        Ok(Self {
            layout: Layout::EMPTY,
            words: DeviceBuffer::new(0, stream)?,
        })
    }

    pub fn len(&self) -> usize {
        self.layout.len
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
            for column in 0..layout.n_present(N_COLUMNS) {
                let source = column * from.len() + rows.start..column * from.len() + rows.end;
                batch.upload_range(&from.words, source, &self.words, column * layout.len)?;
            }
        }
        batch.submit()?;
        self.layout = layout;
        Ok(())
    }

    pub fn view<'a>(&'a self, batch: &mut Batch<'a>, order: DevicePtr<u32>) -> HitsView {
        let (layout, words) = (&self.layout, batch.input(&self.words));
        HitsView {
            x: layout.pointer(words, Column::X),
            y: layout.pointer(words, Column::Y),
            layer: layout.pointer(words, Column::Layer),
            energy: layout.pointer(words, Column::Energy),
            z: layout.pointer(words, Column::Z),
            sigma_noise: layout.pointer(words, Column::SigmaNoise),
            detid: layout.pointer(words, Column::Detid),
            order,
            n: layout.len as u64,
        }
    }

    /// Fetches hits that the kernels refused, to name the row at fault just as the CPU path does.
    pub fn find_fault(&self, stream: &Stream) -> Error {
        let check = || {
            let words = self.words.read(0..self.layout.n_words(), stream)?;
            let hits = self.layout.hits(&words);
            hits.check_values()?;
            hits.order()
        };
        check().expect_err("the kernels and the host apply the same checks")
    }
}
