//! Clusters in ordinary memory.

use std::ops::Range;

/// The clusters of one event, by rising module and then position. Every row is a real cluster.
///
/// Two values are equal if their bits are, so a NaN barycentre equals itself.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Clusters {
    /// The module.
    pub det_id: Vec<u32>,
    /// The first strip, 0 to 767.
    pub first_strip: Vec<u16>,
    /// The number of strips.
    pub size: Vec<u16>,
    /// The sum of the amplitudes, in ADC counts after gain.
    pub charge: Vec<f32>,
    /// The amplitude-weighted centre in strips, strip `s` being centred on `s + 0.5`. NaN if the
    /// charge is 0.
    pub barycenter: Vec<f32>,
    /// Where the row's amplitudes begin in [`Self::adcs`].
    pub adc_offset: Vec<u32>,
    /// The amplitudes after gain of all rows, end to end.
    pub adcs: Vec<u8>,
}

/// The columns that only CMSSW's layout has, for code written against it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PaddedColumns {
    /// CMSSW's `trueCluster`: always true, since rejected candidates get no row.
    pub true_cluster: Vec<bool>,
    /// CMSSW's `clusterIndex`: the position of the row's first strip among the packed amplitudes.
    pub cluster_index: Vec<u32>,
    /// CMSSW's `clusterADCs`: amplitude `j` of row `i` is at `j * rows + i`, and 0 past its size.
    pub adcs: Vec<u8>,
    /// The values of `j` that `adcs` has room for.
    pub width: usize,
}

impl Clusters {
    /// The number of clusters.
    pub fn len(&self) -> usize {
        self.det_id.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.det_id.is_empty()
    }

    /// The amplitudes of one cluster.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn amplitudes(&self, row: usize) -> &[u8] {
        &self.adcs[self.adc_offset[row] as usize..][..usize::from(self.size[row])]
    }

    /// Each module that has clusters, with its rows.
    pub fn modules(&self) -> impl Iterator<Item = (u32, Range<usize>)> {
        self.det_id.chunk_by(|a, b| a == b).scan(0, |next, run| {
            *next += run.len();
            Some((run[0], *next - run.len()..*next))
        })
    }

    /// How many clusters have no charge, and so no barycentre. Zero noise or a huge gain makes
    /// them; any positive [`crate::Settings::min_charge`] removes them.
    pub fn n_zero_charge(&self) -> usize {
        self.charge.iter().filter(|&&charge| charge == 0.0).count()
    }

    /// Builds the further columns of CMSSW's layout, as wide as the widest cluster.
    pub fn padded(&self) -> PaddedColumns {
        let width = self.size.iter().copied().max().map_or(0, usize::from);
        let mut adcs = vec![0; width * self.len()];
        for row in 0..self.len() {
            for (j, &amplitude) in self.amplitudes(row).iter().enumerate() {
                adcs[j * self.len() + row] = amplitude;
            }
        }
        PaddedColumns {
            true_cluster: vec![true; self.len()],
            cluster_index: self.adc_offset.clone(),
            adcs,
            width,
        }
    }
}

impl PartialEq for Clusters {
    fn eq(&self, other: &Self) -> bool {
        let bits = bytemuck::cast_slice::<f32, u32>;
        self.det_id == other.det_id
            && self.first_strip == other.first_strip
            && self.size == other.size
            && bits(&self.charge) == bits(&other.charge)
            && bits(&self.barycenter) == bits(&other.barycenter)
            && self.adc_offset == other.adc_offset
            && self.adcs == other.adcs
    }
}
