//! The tiles' clusters, joined in order as columns.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::TILE_MODULES;
use super::cluster::Found;
use super::runs::MODULE_STRIDE;
use crate::clusters::Clusters;
use crate::kernels::Module;

/// A tile's share of the output.
struct Share<'a> {
    det_id: &'a mut [u32],
    first_strip: &'a mut [u16],
    size: &'a mut [u16],
    charge: &'a mut [f32],
    barycenter: &'a mut [f32],
    adc_offset: &'a mut [u32],
    adcs: &'a mut [u8],
    first_adc_offset: u32,
}

impl Share<'_> {
    fn split_off(&mut self, found: &Found) -> Self {
        fn front<'a, T>(slice: &mut &'a mut [T], len: usize) -> &'a mut [T] {
            let (front, rest) = std::mem::take(slice).split_at_mut(len);
            *slice = rest;
            front
        }
        let (n_rows, n_adcs) = (found.rows.len(), found.amplitudes().len());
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

    #[inline(always)]
    fn fill(self, found: &Found, modules: &[Module]) {
        self.adcs.copy_from_slice(found.amplitudes());
        let mut next_offset = self.first_adc_offset;
        for ((det_id, offset), row) in self.det_id.iter_mut().zip(self.adc_offset).zip(&found.rows)
        {
            *det_id = modules[(row.position / MODULE_STRIDE) as usize].det_id;
            *offset = next_offset;
            next_offset += row.size;
        }
        let integers = self.first_strip.iter_mut().zip(self.size);
        let reals = self.charge.iter_mut().zip(self.barycenter);
        for (((first_strip, size), (charge, barycenter)), row) in
            integers.zip(reals).zip(&found.rows)
        {
            *first_strip = (row.position % MODULE_STRIDE) as u16;
            *size = row.size as u16;
            *charge = row.charge as i32 as f32;
            let centre = f32::from(*first_strip) + row.moment as i32 as f32 / *charge + 0.5;
            *barycenter = gpu_core::math::canonical(centre);
        }
    }
}

pub(super) fn join(tiles: &[Found], modules: &[Module]) -> Clusters {
    let _span = tracing::info_span!("strips.join").entered();
    let n_rows = tiles.iter().map(|found| found.rows.len()).sum();
    let mut clusters = Clusters {
        det_id: vec![0; n_rows],
        first_strip: vec![0; n_rows],
        size: vec![0; n_rows],
        charge: vec![0.0; n_rows],
        barycenter: vec![0.0; n_rows],
        adc_offset: vec![0; n_rows],
        adcs: vec![0; tiles.iter().map(|found| found.amplitudes().len()).sum()],
    };
    let Clusters {
        det_id,
        first_strip,
        size,
        charge,
        barycenter,
        adc_offset,
        adcs,
    } = &mut clusters;
    let mut rest = Share {
        det_id,
        first_strip,
        size,
        charge,
        barycenter,
        adc_offset,
        adcs,
        first_adc_offset: 0,
    };
    let shares: Vec<Share<'_>> = tiles.iter().map(|found| rest.split_off(found)).collect();
    (shares
        .into_par_iter()
        .zip(tiles)
        .zip(modules.par_chunks(TILE_MODULES)))
    .for_each(|((share, found), modules)| dispatch!(Level::new(), _ => share.fill(found, modules)));
    clusters
}
