//! The QIE chips' pseudo-logarithmic scales: from an ADC code to a charge.

use crate::kernels::{QIE8_CODES, QIE11_CODES};

/// The bin centres of the QIE8's codes, then those of the QIE10 and QIE11.
pub(crate) static BIN_CENTRES: [f32; (QIE8_CODES + QIE11_CODES) as usize] = {
    let mut centres = [0.0; _];
    let (qie8, qie11) = centres.split_at_mut(QIE8_CODES as usize);
    fill_centres(
        qie8,
        -1.0,
        &[(15, 1.0), (7, 2.0), (4, 3.0), (3, 4.0), (3, 5.0)],
        5.0,
        2,
    );
    fill_centres(
        qie11,
        -0.5,
        &[(16, 1.0), (20, 2.0), (21, 4.0), (7, 8.0)],
        8.0,
        3,
    );
    centres
};

/// `bins` lists (how many, how wide) for range 0. Each further range has bins `growth` times wider,
/// and starts `overlap` bins before the end of the one below.
const fn fill_centres(
    centres: &mut [f32],
    lowest_edge: f32,
    bins: &[(usize, f32)],
    growth: f32,
    overlap: usize,
) {
    let (mut code, mut edge, mut scale) = (0, lowest_edge, 1.0);
    while code < centres.len() {
        let mut group = 0;
        while group < bins.len() {
            let (end, width) = (code + bins[group].0, bins[group].1 * scale);
            while code < end {
                centres[code] = edge + 0.5 * width;
                edge += width;
                code += 1;
            }
            group += 1;
        }
        edge -= overlap as f32 * bins[bins.len() - 1].1 * scale;
        scale *= growth;
    }
}

/// One channel's converter: a chip's scale and the channel's row of QIE data.
#[derive(Clone, Copy)]
pub(crate) struct Coder<'a> {
    centres: &'static [f32],
    mantissa_bits: u32,
    row: &'a [f32],
}

impl<'a> Coder<'a> {
    #[inline(always)]
    pub fn new(is_qie8: bool, row: &'a [f32]) -> Self {
        let (qie8, qie11) = BIN_CENTRES.split_at(QIE8_CODES as usize);
        let (centres, mantissa_bits) = if is_qie8 { (qie8, 5) } else { (qie11, 6) };
        Self {
            centres,
            mantissa_bits,
            row,
        }
    }

    #[inline(always)]
    pub fn codes(self) -> usize {
        self.centres.len()
    }

    /// The bin centre, offset and slope of a code.
    #[inline(always)]
    pub fn terms(self, code: usize, cap: usize) -> [f32; 3] {
        let column = 4 * cap + (code >> self.mantissa_bits);
        [self.centres[code], self.row[column], self.row[16 + column]]
    }

    /// In fC.
    pub fn charge(self, code: usize, cap: usize) -> f32 {
        let [centre, offset, slope] = self.terms(code, cap);
        (centre - offset) / slope
    }

    /// A pedestal in ADC counts as a charge, and the size of its step, both in fC; `None` if it is
    /// off the scale.
    pub fn interpolate(self, counts: f32, cap: usize) -> Option<(f32, f32)> {
        if counts < 0.0 || counts >= (self.codes() - 1) as f32 {
            return None;
        }
        let code = counts as usize;
        let below = self.charge(code, cap);
        let step = self.charge(code + 1, cap) - below;
        Some((below + (counts - code as f32) * step, step.abs()))
    }

    /// The size in fC of the lowest step that ends above a charge, or else of the last.
    pub fn step_at(self, charge: f32, cap: usize) -> f32 {
        let last = self.codes() - 1;
        let above = (1..last).find(|&code| self.charge(code, cap) > charge);
        let above = above.unwrap_or(last);
        (self.charge(above, cap) - self.charge(above - 1, cap)).abs()
    }

    /// The code that a charge in fC is digitised to: the nearest in the lowest range that holds it.
    pub fn digitise(self, charge: f32, cap: usize) -> u8 {
        let bins = 1 << self.mantissa_bits;
        let range = (0..3)
            .find(|range| charge <= self.charge((range + 1) * bins - 1, cap))
            .unwrap_or(3);
        let [_, offset, slope] = self.terms(range * bins, cap);
        let (level, centres) = (
            charge * slope + offset,
            &self.centres[range * bins..][..bins],
        );
        let above = centres
            .partition_point(|&centre| centre < level)
            .clamp(1, bins - 1);
        let nearer_below = level - centres[above - 1] < centres[above] - level;
        (range * bins + above - usize::from(nearer_below)) as u8
    }
}
