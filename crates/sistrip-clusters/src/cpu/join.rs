//! The tiles' clusters, joined in order as columns.

use std::mem::MaybeUninit;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::TILE_MODULES;
use super::cluster::Found;
use super::runs::MODULE_STRIDE;
use crate::clusters::Clusters;
use crate::kernels::Module;

/// A tile's share of the output. Zeroing it first would be the one step that no thread shares.
struct Share<'a> {
    det_id: &'a mut [MaybeUninit<u32>],
    first_strip: &'a mut [MaybeUninit<u16>],
    size: &'a mut [MaybeUninit<u16>],
    charge: &'a mut [MaybeUninit<f32>],
    barycenter: &'a mut [MaybeUninit<f32>],
    adc_offset: &'a mut [MaybeUninit<u32>],
    adcs: &'a mut [MaybeUninit<u8>],
    first_adc_offset: u32,
}

impl Share<'_> {
    fn split_off(&mut self, found: &Found) -> Self {
        fn front<'a, T>(slice: &mut &'a mut [T], len: usize) -> &'a mut [T] {
            let (front, rest) = std::mem::take(slice).split_at_mut(len);
            *slice = rest;
            front
        }
        let (n_rows, n_adcs) = (found.size.len(), found.amplitudes.len());
        self.first_adc_offset += n_adcs as u32;
        Self {
            det_id: front(&mut self.det_id, n_rows),
            first_strip: front(&mut self.first_strip, n_rows),
            size: front(&mut self.size, n_rows),
            charge: front(&mut self.charge, n_rows),
            barycenter: front(&mut self.barycenter, n_rows),
            adc_offset: front(&mut self.adc_offset, n_rows),
            adcs: front(&mut self.adcs, n_adcs),
            first_adc_offset: self.first_adc_offset - n_adcs as u32,
        }
    }

    /// Writes every element of the share that was split off for `found`.
    #[inline(always)]
    fn fill(self, found: &Found, modules: &[Module]) {
        self.adcs.write_copy_of_slice(&found.amplitudes);
        self.size.write_copy_of_slice(&found.size);
        let reals = self.charge.iter_mut().zip(self.barycenter);
        let sums = found.charge.iter().zip(&found.moment);
        let strips = self.first_strip.iter_mut().zip(&found.position);
        for (((charge, barycenter), (&sum, &moment)), (first_strip, position)) in
            reals.zip(sums).zip(strips)
        {
            let first_strip = *first_strip.write(position % MODULE_STRIDE as u16);
            let charge = *charge.write(sum as f32);
            let centre = f32::from(first_strip) + moment as f32 / charge + 0.5;
            barycenter.write(gpu_core::math::canonical(centre));
        }
        let mut next_offset = self.first_adc_offset;
        let rows = found.position.iter().zip(&found.size);
        for ((det_id, offset), (&position, &size)) in
            self.det_id.iter_mut().zip(self.adc_offset).zip(rows)
        {
            det_id.write(modules[usize::from(position / MODULE_STRIDE as u16)].det_id);
            offset.write(next_offset);
            next_offset += u32::from(size);
        }
    }
}

pub(super) fn join(tiles: &[Found], modules: &[Module]) -> Clusters {
    fn room<T>(column: &mut Vec<T>, len: usize) -> &mut [MaybeUninit<T>] {
        column.reserve_exact(len);
        &mut column.spare_capacity_mut()[..len]
    }
    let _span = tracing::info_span!("strips.join").entered();
    let n_rows = tiles.iter().map(|found| found.size.len()).sum();
    let n_adcs = tiles.iter().map(|found| found.amplitudes.len()).sum();
    let mut clusters = Clusters::default();
    let mut rest = Share {
        det_id: room(&mut clusters.det_id, n_rows),
        first_strip: room(&mut clusters.first_strip, n_rows),
        size: room(&mut clusters.size, n_rows),
        charge: room(&mut clusters.charge, n_rows),
        barycenter: room(&mut clusters.barycenter, n_rows),
        adc_offset: room(&mut clusters.adc_offset, n_rows),
        adcs: room(&mut clusters.adcs, n_adcs),
        first_adc_offset: 0,
    };
    let shares: Vec<Share<'_>> = tiles.iter().map(|found| rest.split_off(found)).collect();
    shares
        .into_par_iter()
        .enumerate()
        .for_each(|(tile, share)| {
            dispatch!(Level::new(), _ => share.fill(&tiles[tile], &modules[tile * TILE_MODULES..]));
        });
    // SAFETY: the shares cover these lengths of the columns, and each was filled.
    unsafe {
        clusters.det_id.set_len(n_rows);
        clusters.first_strip.set_len(n_rows);
        clusters.size.set_len(n_rows);
        clusters.charge.set_len(n_rows);
        clusters.barycenter.set_len(n_rows);
        clusters.adc_offset.set_len(n_rows);
        clusters.adcs.set_len(n_adcs);
    }
    clusters
}
