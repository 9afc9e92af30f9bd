//! Structures of arrays in one allocation, on the device and on the host.
//!
//! A `HEP_SOA struct HitsView { float* x; … }` in a kernel source gives Rust the view that kernels
//! take and a struct `HitsColumns` with the same fields. That struct comes in three forms: the
//! columns' [`Lengths`], which describe a [`DeviceSoa`] or [`HostSoa`], and the host's [`Slices`]
//! and [`SlicesMut`]. Columns may differ in length; a scalar is a column of one.

use std::marker::PhantomData;
use std::ops::Range;

use crate::buffer::{Array, byte_count};
use crate::memory::CacheMode;
use crate::{Batch, DeviceBuffer, DevicePtr, Element, Error, PinnedBuffer, Result, Stream};

/// Columns start on a cache line, so that a warp's loads coalesce.
const ALIGNMENT: usize = 128;

/// What each field of a set of columns holds.
pub trait Form {
    /// The field for a column of `T`.
    type Of<T: 'static>;
}

/// Each field is the column's number of elements.
pub struct Lengths;
/// Each field is the column, to read.
pub struct Slices<'a>(PhantomData<&'a ()>);
/// Each field is the column, to write.
pub struct SlicesMut<'a>(PhantomData<&'a ()>);

impl Form for Lengths {
    type Of<T: 'static> = usize;
}

impl<'a> Form for Slices<'a> {
    type Of<T: 'static> = &'a [T];
}

impl<'a> Form for SlicesMut<'a> {
    type Of<T: 'static> = &'a mut [T];
}

/// The lengths of a set of columns. [`soa!`](crate::soa!) implements it.
pub trait Columns: Copy {
    /// The pointers to the columns, as kernels take them.
    type View: Element;
    /// The columns, to read.
    type Slices<'a>;
    /// The columns, to write.
    type SlicesMut<'a>;

    /// Each column's length and element size.
    #[doc(hidden)]
    fn shapes(&self) -> Vec<(usize, usize)>;
    #[doc(hidden)]
    fn view(next: impl FnMut() -> DevicePtr<u8>) -> Self::View;
    #[doc(hidden)]
    fn slices<'a>(next: impl FnMut() -> &'a [u8]) -> Self::Slices<'a>;
    #[doc(hidden)]
    fn slices_mut<'a>(next: impl FnMut() -> &'a mut [u8]) -> Self::SlicesMut<'a>;
}

/// Declares a set of columns for a view that has a [`DevicePtr`] field of each name.
#[macro_export]
macro_rules! soa {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident for $view:ident {
        $($(#[$field_meta:meta])* pub $field:ident: $element:ty,)+
    }) => {
        $(#[$meta])*
        $visibility struct $name<F: $crate::soa::Form = $crate::soa::Lengths> {
            $($(#[$field_meta])* pub $field: F::Of<$element>,)+
        }

        impl $name {
            /// The same length for every column.
            #[allow(dead_code)]
            pub fn uniform(len: usize) -> Self {
                Self { $($field: len,)+ }
            }
        }

        impl Copy for $name {}

        impl Clone for $name {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl $crate::soa::Columns for $name {
            type View = $view;
            type Slices<'a> = $name<$crate::soa::Slices<'a>>;
            type SlicesMut<'a> = $name<$crate::soa::SlicesMut<'a>>;

            fn shapes(&self) -> Vec<(usize, usize)> {
                vec![$((self.$field, size_of::<$element>()),)+]
            }

            fn view(mut next: impl FnMut() -> $crate::DevicePtr<u8>) -> $view {
                $view { $($field: next().cast(),)+ }
            }

            fn slices<'a>(mut next: impl FnMut() -> &'a [u8]) -> Self::Slices<'a> {
                $name { $($field: ::bytemuck::cast_slice::<u8, $element>(next()),)+ }
            }

            fn slices_mut<'a>(mut next: impl FnMut() -> &'a mut [u8]) -> Self::SlicesMut<'a> {
                $name { $($field: ::bytemuck::cast_slice_mut::<u8, $element>(next()),)+ }
            }
        }
    };
}

/// Where each column lies in the allocation, in bytes.
struct Layout<C> {
    lengths: C,
    spans: Vec<Range<usize>>,
    bytes: usize,
}

impl<C: Columns> Layout<C> {
    fn new(lengths: C) -> Result<Self> {
        let (mut spans, mut end) = (Vec::new(), 0usize);
        for (len, element_bytes) in lengths.shapes() {
            let start = end.next_multiple_of(ALIGNMENT);
            end = byte_count(start.saturating_add(byte_count(len, element_bytes)?), 1)?;
            spans.push(start..end);
        }
        Ok(Self {
            lengths,
            spans,
            bytes: end,
        })
    }

    fn view(&self, base: DevicePtr<u8>) -> C::View {
        let mut spans = self.spans.iter();
        C::view(|| base.offset(spans.next().map_or(0, |span| span.start)))
    }
}

/// Columns in one allocation of a GPU's memory.
pub struct DeviceSoa<C> {
    layout: Layout<C>,
    bytes: DeviceBuffer<u8>,
}

/// The host twin of a [`DeviceSoa`], in pinned memory.
pub struct HostSoa<C> {
    layout: Layout<C>,
    bytes: PinnedBuffer<u8>,
}

macro_rules! impl_shape {
    ($soa:ident, $buffer:ident) => {
        impl<C: Columns> $soa<C> {
            /// Allocates columns of those lengths, with unspecified contents.
            ///
            /// # Errors
            /// If the size overflows, or memory is short.
            pub fn new(lengths: C, stream: &Stream) -> Result<Self> {
                let layout = Layout::new(lengths)?;
                Ok(Self {
                    bytes: $buffer::new(layout.bytes, stream)?,
                    layout,
                })
            }

            /// Lays the columns out for other lengths, in the same allocation if they fit. Unless
            /// the lengths are unchanged, the contents become unspecified.
            ///
            /// # Errors
            /// As [`Self::new`]. Nothing changes then.
            pub fn reshape(&mut self, lengths: C, stream: &Stream) -> Result<()> {
                let layout = Layout::new(lengths)?;
                self.bytes.grow(layout.bytes, stream)?;
                self.layout = layout;
                Ok(())
            }

            /// Each column's number of elements.
            pub fn lengths(&self) -> C {
                self.layout.lengths
            }
        }
    };
}

impl_shape!(DeviceSoa, DeviceBuffer);
impl_shape!(HostSoa, PinnedBuffer);

impl<C: Columns> HostSoa<C> {
    /// The columns, after waiting for any queued work that writes them.
    ///
    /// # Errors
    /// If that work failed.
    pub fn columns(&self) -> Result<C::Slices<'_>> {
        let (bytes, mut spans) = (self.bytes.as_slice()?, self.layout.spans.iter().cloned());
        Ok(C::slices(|| &bytes[spans.next().unwrap_or_default()]))
    }

    /// The columns, after waiting for any queued work that uses them.
    ///
    /// # Errors
    /// If that work failed.
    pub fn columns_mut(&mut self) -> Result<C::SlicesMut<'_>> {
        let (mut rest, mut spans) = (self.bytes.as_mut_slice()?, self.layout.spans.iter());
        let mut position = 0;
        Ok(C::slices_mut(|| {
            let span = spans.next().cloned().unwrap_or(position..position);
            let (column, after) =
                std::mem::take(&mut rest)[span.start - position..].split_at_mut(span.len());
            (rest, position) = (after, span.end);
            column
        }))
    }
}

impl<'a> Batch<'a> {
    /// The view of columns that this batch's kernels only read.
    pub fn input_view<C: Columns>(&mut self, soa: &'a DeviceSoa<C>) -> C::View {
        soa.layout.view(self.input(&soa.bytes))
    }

    /// The view of columns that this batch's kernels write, and may read.
    pub fn output_view<C: Columns>(&mut self, soa: &'a DeviceSoa<C>) -> C::View {
        soa.layout.view(self.output(&soa.bytes))
    }

    /// The view of host columns that this batch's kernels only read, in place.
    pub fn host_input_view<C: Columns>(&mut self, soa: &'a HostSoa<C>) -> C::View {
        soa.layout.view(self.host_input(&soa.bytes))
    }

    /// The view of host columns that this batch's kernels write, in place.
    pub fn host_output_view<C: Columns>(&mut self, soa: &'a mut HostSoa<C>) -> C::View {
        soa.layout.view(self.host_output(&mut soa.bytes))
    }

    /// Sets every byte of every column.
    ///
    /// # Errors
    /// As [`Self::fill_range`], which cannot fail here.
    pub fn fill_soa<C: Columns>(&mut self, soa: &'a DeviceSoa<C>, byte: u8) -> Result<()> {
        self.fill_range(&soa.bytes, 0..soa.layout.bytes, byte)
    }

    /// Copies each host column to the start of the device's. Equal lengths make it one transfer.
    ///
    /// # Errors
    /// If a host column is the longer.
    pub fn upload_soa<C: Columns>(
        &mut self,
        from: &'a HostSoa<C>,
        to: &'a DeviceSoa<C>,
    ) -> Result<()> {
        self.copy_columns(from, to, |host, device| [host, device])
    }

    /// Fills each host column from the start of the device's. Equal lengths make it one transfer.
    ///
    /// # Errors
    /// If a host column is the longer.
    pub fn download_soa<C: Columns>(
        &mut self,
        from: &'a DeviceSoa<C>,
        to: &'a mut HostSoa<C>,
    ) -> Result<()> {
        self.copy_columns(to, from, |host, device| [device, host])
    }

    fn copy_columns<C: Columns>(
        &mut self,
        host: &'a HostSoa<C>,
        device: &'a DeviceSoa<C>,
        direction: fn(End<'a>, End<'a>) -> [End<'a>; 2],
    ) -> Result<()> {
        let shapes = host
            .lengths()
            .shapes()
            .into_iter()
            .zip(device.lengths().shapes());
        for ((wanted, _), (len, _)) in shapes {
            if wanted > len {
                return Err(Error::OutOfRange {
                    range: 0..wanted,
                    len,
                });
            }
        }
        // Checking tools would report the unwritten gaps between columns.
        let is_checked = self.stream().device().0.allocator.mode == CacheMode::Off;
        let mut copy = |host_start, device_start, bytes| {
            let [(from, start), (to, to_start)] =
                direction((&host.bytes.0, host_start), (&device.bytes.0, device_start));
            self.copy(from, start..start + bytes, to, to_start)
        };
        if host.layout.spans == device.layout.spans && !is_checked {
            return copy(0, 0, host.layout.bytes);
        }
        let mut spans = host.layout.spans.iter().zip(&device.layout.spans);
        spans.try_for_each(|(host, device)| copy(host.start, device.start, host.len()))
    }
}

/// One end of a copy: an allocation and a byte in it.
type End<'a> = (&'a Array<u8>, usize);
