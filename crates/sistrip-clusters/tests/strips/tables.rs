//! Owned input tables, and the public ttbar event. The benchmarks use them too.

use std::collections::BTreeMap;
use std::fs::File;

use sistrip_clusters::{
    Cabling, CablingColumns, Conditions, Digis, FrdReader, RawEvent, StripColumns,
};
use test_support::{Table, data_file};

use crate::reference::{Cluster, Reference, is_thick};

#[derive(Clone, Default)]
pub struct DigiTable {
    pub det_id: Vec<u32>,
    pub strip: Vec<u16>,
    pub adc: Vec<u16>,
}

impl DigiTable {
    pub fn read(name: &str) -> Option<Self> {
        let table = read_table(name)?;
        Some(Self {
            det_id: table.column("det_id"),
            strip: table.column("strip"),
            adc: table.column("adc"),
        })
    }

    pub fn columns(&self) -> Digis<'_> {
        Digis {
            det_id: &self.det_id,
            strip: &self.strip,
            adc: &self.adc,
        }
    }
}

impl FromIterator<(u32, u16, u16)> for DigiTable {
    fn from_iter<I: IntoIterator<Item = (u32, u16, u16)>>(rows: I) -> Self {
        let (det_id, strip, adc) = rows.into_iter().collect();
        Self { det_id, strip, adc }
    }
}

/// Conditions and cabling.
#[derive(Clone, Default)]
pub struct Tracker {
    pub det_id: Vec<u32>,
    pub strip: Vec<u16>,
    pub noise: Vec<f32>,
    pub gain: Vec<f32>,
    pub bad: Vec<bool>,
    pub cabled_det_id: Vec<u32>,
    pub apv_pair: Vec<u8>,
    pub fed_id: Vec<u16>,
    pub fed_ch: Vec<u8>,
}

impl Tracker {
    /// `describe` gives each strip's noise, gain and badness.
    pub fn add_module(
        &mut self,
        det_id: u32,
        n_strips: u16,
        mut describe: impl FnMut(u16) -> (f32, f32, bool),
    ) {
        for strip in 0..n_strips {
            let (noise, gain, bad) = describe(strip);
            self.det_id.push(det_id);
            self.strip.push(strip);
            self.noise.push(noise);
            self.gain.push(gain);
            self.bad.push(bad);
        }
    }

    /// Cables a module to the next free channels, from FED 50 on.
    pub fn connect(&mut self, det_id: u32, n_strips: u16) {
        for pair in 0..n_strips / 256 {
            let channel = self.fed_id.len();
            self.cabled_det_id.push(det_id);
            self.apv_pair.push(pair as u8);
            self.fed_id.push(50 + (channel / 96) as u16);
            self.fed_ch.push((channel % 96) as u8);
        }
    }

    /// The cabling of the ttbar event, with the made-up conditions that its clusters assume.
    pub fn ttbar() -> Option<Self> {
        let table = read_table("ttbar_cabling")?;
        let mut tracker = Self {
            cabled_det_id: table.column("det_id"),
            apv_pair: table.column("apv_pair"),
            fed_id: table.column("fed_id"),
            fed_ch: table.column("fed_ch"),
            ..Self::default()
        };
        let mut sizes = BTreeMap::new();
        for (&det_id, &pair) in tracker.cabled_det_id.iter().zip(&tracker.apv_pair) {
            let n_strips = sizes.entry(det_id).or_insert(512);
            *n_strips = (256 * (u16::from(pair) + 1)).max(*n_strips);
        }
        for (det_id, n_strips) in sizes {
            let hash = |offset: u16| mix(mix(det_id).wrapping_add(offset.into()));
            let base = if is_thick(det_id) { 44 } else { 32 };
            tracker.add_module(det_id, n_strips, |strip| {
                let gain = (224 + hash(1024 + strip / 128) % 64) as f32 / 256.0;
                (
                    (base + hash(strip) % 16) as f32 / 10.0,
                    gain,
                    (hash(strip) >> 8).is_multiple_of(200),
                )
            });
        }
        Some(tracker)
    }

    pub fn strip_columns(&self) -> StripColumns<'_> {
        StripColumns {
            det_id: &self.det_id,
            strip: &self.strip,
            noise: &self.noise,
            gain: &self.gain,
            bad: &self.bad,
        }
    }

    pub fn cabling_columns(&self) -> CablingColumns<'_> {
        CablingColumns {
            det_id: &self.cabled_det_id,
            apv_pair: &self.apv_pair,
            fed_id: &self.fed_id,
            fed_ch: &self.fed_ch,
        }
    }

    pub fn conditions(&self) -> Conditions {
        Conditions::from_strips(self.strip_columns()).unwrap()
    }

    pub fn cabling(&self) -> Cabling {
        Cabling::new(self.cabling_columns()).unwrap()
    }

    pub fn reference(&self) -> Reference {
        Reference::new(self.strip_columns(), self.cabling_columns())
    }
}

fn mix(mut x: u32) -> u32 {
    x = (x ^ x >> 16).wrapping_mul(0x7feb_352d);
    x = (x ^ x >> 15).wrapping_mul(0x846c_a68b);
    x ^ x >> 16
}

pub fn read_table(name: &str) -> Option<Table> {
    data_file(format!("sistrip/{name}.csv.gz")).map(Table::read)
}

pub fn read_events(name: &str) -> Option<Vec<RawEvent>> {
    let file = File::open(data_file(format!("sistrip/{name}.raw"))?).unwrap();
    Some(FrdReader::new(file).map(Result::unwrap).collect())
}

pub fn read_clusters(name: &str) -> Option<Vec<Cluster>> {
    let table = read_table(name)?;
    let (det_id, first_strip) = (table.column("det_id"), table.column("first_strip"));
    let (charge, barycenter) = (table.column("charge"), table.column::<f32>("barycenter"));
    let cluster = |(row, adcs): (usize, &String)| Cluster {
        det_id: det_id[row],
        first_strip: first_strip[row],
        adcs: adcs.split(' ').map(|adc| adc.parse().unwrap()).collect(),
        charge: charge[row],
        barycenter_bits: barycenter[row].to_bits(),
    };
    Some(
        table
            .column("adcs")
            .iter()
            .enumerate()
            .map(cluster)
            .collect(),
    )
}
