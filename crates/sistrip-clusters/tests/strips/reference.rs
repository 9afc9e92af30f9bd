//! The plain serial algorithm in CMSSW's layout: an object per module and per cluster, noise packed
//! in nine bits, bad strips as runs. It is the tests' reference and the benchmarks' baseline.

use std::collections::BTreeMap;

use sistrip_clusters::{CablingColumns, Clusters, Digis, RawEvent, Settings, StripColumns};

#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    pub det_id: u32,
    pub first_strip: u16,
    pub adcs: Vec<u8>,
    pub charge: f32,
    pub barycenter_bits: u32,
}

pub fn rows(clusters: &Clusters) -> Vec<Cluster> {
    let row = |row: usize| Cluster {
        det_id: clusters.det_id[row],
        first_strip: clusters.first_strip[row],
        adcs: clusters.amplitudes(row).to_vec(),
        charge: clusters.charge[row],
        barycenter_bits: clusters.barycenter[row].to_bits(),
    };
    (0..clusters.len()).map(row).collect()
}

/// A strip and its ADC.
type Digi = (usize, u8);

#[derive(Default)]
struct Module {
    packed_noise: Vec<u8>,
    inverse_gains: Vec<f32>,
    /// First strip and length.
    bad_runs: Vec<(usize, usize)>,
    /// APV pair, FED and channel, by pair.
    connections: Vec<(usize, u16, usize)>,
}

impl Module {
    fn noise(&self, strip: usize) -> f32 {
        let (byte, bit) = (9 * strip / 8, 9 * strip % 8);
        let pair = u16::from_le_bytes([self.packed_noise[byte], self.packed_noise[byte + 1]]);
        0.1 * f32::from(pair >> bit & 511)
    }

    fn is_bad(&self, strip: usize) -> bool {
        self.bad_runs.iter().fold(false, |is_bad, &(first, len)| {
            is_bad | (strip.wrapping_sub(first) < len)
        })
    }
}

pub struct Reference(BTreeMap<u32, Module>);

impl Reference {
    /// Each module's strips must be in order.
    pub fn new(strips: StripColumns<'_>, cabling: CablingColumns<'_>) -> Self {
        let mut modules = BTreeMap::new();
        let mut first_row = 0;
        for run in strips.det_id.chunk_by(|a, b| a == b) {
            let mut module = Module {
                packed_noise: vec![0; 9 * run.len() / 8],
                ..Module::default()
            };
            for (strip, row) in (first_row..first_row + run.len()).enumerate() {
                assert_eq!(usize::from(strips.strip[row]), strip);
                let tenths = (10.0 * f64::from(strips.noise[row])).round() as u16;
                let [low, high] = (tenths << (9 * strip % 8)).to_le_bytes();
                module.packed_noise[9 * strip / 8] |= low;
                module.packed_noise[9 * strip / 8 + 1] |= high;
                if strip % 128 == 0 {
                    module.inverse_gains.push(1.0 / strips.gain[row]);
                }
                match module.bad_runs.last_mut() {
                    _ if !strips.bad[row] => {}
                    Some((first, len)) if *first + *len == strip => *len += 1,
                    _ => module.bad_runs.push((strip, 1)),
                }
            }
            modules.insert(run[0], module);
            first_row += run.len();
        }
        for (row, det_id) in cabling.det_id.iter().enumerate() {
            if let Some(Module { connections, .. }) = modules.get_mut(det_id) {
                connections.push((
                    cabling.apv_pair[row].into(),
                    cabling.fed_id[row],
                    cabling.fed_ch[row].into(),
                ));
                connections.sort_unstable();
            }
        }
        Self(modules)
    }

    /// The digis must be ordered by module and strip.
    pub fn cluster_digis(&self, digis: Digis<'_>, settings: &Settings) -> Vec<Cluster> {
        let (mut clusters, mut first_row) = (Vec::new(), 0);
        for run in digis.det_id.chunk_by(|a, b| a == b) {
            let digi = |row: usize| (usize::from(digis.strip[row]), digis.adc[row] as u8);
            let of_module: Vec<Digi> = (first_row..first_row + run.len()).map(digi).collect();
            if let Some(module) = self.0.get(&run[0]) {
                Search {
                    det_id: run[0],
                    module,
                    settings,
                }
                .run(&of_module, &mut clusters);
            }
            first_row += run.len();
        }
        clusters
    }

    /// The fragments must be sound, with full debug headers and 8-bit zero suppression.
    pub fn cluster_raw(&self, event: &RawEvent, settings: &Settings) -> Vec<Cluster> {
        let mut feds: [Option<Fed<'_>>; 490] = std::array::from_fn(|_| None);
        for (id, bytes) in event.fragments() {
            feds[usize::from(id)] = Some(Fed::new(bytes));
        }
        let (mut clusters, mut digis) = (Vec::with_capacity(10 * self.0.len()), Vec::new());
        for (&det_id, module) in &self.0 {
            digis.clear();
            for &(pair, fed_id, channel) in &module.connections {
                feds[usize::from(fed_id)]
                    .as_ref()
                    .unwrap()
                    .unpack(channel, 256 * pair, &mut digis);
            }
            Search {
                det_id,
                module,
                settings,
            }
            .run(&digis, &mut clusters);
        }
        clusters
    }
}

struct Fed<'a> {
    bytes: &'a [u8],
    /// Start and end; empty for a channel with a bad status.
    channels: Vec<(usize, usize)>,
}

impl<'a> Fed<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let mut fed = Self {
            bytes,
            channels: Vec::with_capacity(96),
        };
        let mut position = 144;
        for header in bytes[16..144].as_chunks::<16>().0 {
            for k in 0..12 {
                let end = position + fed.byte(position) + 256 * fed.byte(position + 1);
                let is_good = u128::from_le_bytes(*header) >> (6 * (11 - k)) & 63 == 63;
                fed.channels
                    .push(if is_good { (position, end) } else { (0, 0) });
                position = end;
            }
            position = position.next_multiple_of(8);
        }
        fed
    }

    fn byte(&self, position: usize) -> usize {
        self.bytes[position ^ 7].into()
    }

    fn unpack(&self, channel: usize, first_strip: usize, digis: &mut Vec<Digi>) {
        let (start, end) = self.channels[channel];
        let mut position = start + 7;
        while position + 2 < end {
            let (strip, count) = (first_strip + self.byte(position), self.byte(position + 1));
            digis.extend((0..count).map(|i| (strip + i, self.byte(position + 2 + i) as u8)));
            position += 2 + count;
        }
    }
}

fn without_shots(digis: &[Digi]) -> Vec<Digi> {
    let mut cleaned = Vec::new();
    for apv in digis.chunk_by(|a, b| a.0 / 128 == b.0 / 128) {
        let mut adcs: Vec<f64> = apv.iter().map(|digi| digi.1.into()).collect();
        adcs.sort_by(|a, b| b.total_cmp(a));
        if adcs.len() <= 64 || adcs[64] == 0.0 {
            cleaned.extend(apv);
            continue;
        }
        let median = (adcs[63] + adcs[64]) / 2.0;
        for &(strip, adc) in apv.iter().filter(|digi| f64::from(digi.1) > median) {
            cleaned.push((
                strip,
                if adc >= 254 {
                    adc
                } else {
                    (f64::from(adc) - median) as u8
                },
            ));
        }
    }
    cleaned
}

#[derive(Default)]
struct Candidate {
    first_strip: usize,
    adcs: Vec<u8>,
    variance: f32,
    has_seed: bool,
}

struct Search<'a> {
    det_id: u32,
    module: &'a Module,
    settings: &'a Settings,
}

impl Search<'_> {
    fn run(&self, digis: &[Digi], clusters: &mut Vec<Cluster>) {
        let Self {
            module, settings, ..
        } = self;
        let cleaned = settings.remove_shots.then(|| without_shots(digis));
        let mut candidate = Candidate {
            adcs: Vec::with_capacity(768),
            ..Candidate::default()
        };
        for &(strip, adc) in cleaned.as_deref().unwrap_or(digis) {
            let noise = module.noise(strip);
            let reaches = |threshold: f32| u32::from(adc) >= (noise * threshold) as u32;
            if !reaches(settings.channel_threshold) || module.is_bad(strip) {
                continue;
            }
            let mut gap = candidate.first_strip + candidate.adcs.len()..strip;
            let is_linked = gap.len() <= settings.max_holes.into()
                || (gap.len() <= settings.max_bad.into() && gap.all(|strip| module.is_bad(strip)));
            if candidate.adcs.is_empty() || !is_linked {
                clusters.extend(self.finish(&candidate));
                candidate.adcs.clear();
                candidate = Candidate {
                    first_strip: strip,
                    adcs: candidate.adcs,
                    ..Candidate::default()
                };
            }
            candidate.adcs.resize(strip - candidate.first_strip, 0);
            candidate.adcs.push(adc);
            candidate.variance += noise * noise;
            candidate.has_seed |= reaches(settings.seed_threshold);
        }
        clusters.extend(self.finish(&candidate));
    }

    fn finish(&self, candidate: &Candidate) -> Option<Cluster> {
        let Self {
            det_id,
            module,
            settings,
        } = *self;
        let sum = |adcs: &[u8]| adcs.iter().map(|&adc| u32::from(adc)).sum::<u32>() as f32;
        let least_square =
            candidate.variance * (settings.cluster_threshold * settings.cluster_threshold);
        let adc_sum = sum(&candidate.adcs);
        if !candidate.has_seed
            || candidate.adcs.len() > settings.max_size.into()
            || least_square > adc_sum * adc_sum
        {
            return None;
        }
        let (start, end) = (
            candidate.first_strip,
            candidate.first_strip + candidate.adcs.len(),
        );
        let most = usize::from(settings.max_adjacent_bad);
        let left = (0..start)
            .rev()
            .take(most)
            .take_while(|&strip| module.is_bad(strip))
            .count();
        let right = (end..)
            .take(most)
            .take_while(|&strip| module.is_bad(strip))
            .count();
        let with_gain = |(strip, &adc): (usize, &u8)| match (
            adc,
            (f32::from(adc) * module.inverse_gains[strip / 128] + 0.5) as u32,
        ) {
            (254.., _) => adc,
            (_, 1023..) => 255,
            (_, scaled) => scaled.min(254) as u8,
        };
        let mut adcs: Vec<u8> = (start..end).zip(&candidate.adcs).map(with_gain).collect();
        if left + right > 0 {
            adcs = [vec![0; left], adcs, vec![0; right]].concat();
        }

        let charge = sum(&adcs);
        let thickness: f32 = if is_thick(det_id) { 0.047 } else { 0.029 };
        if settings.min_charge > 0.0 && charge * (1.0 / thickness) <= settings.min_charge {
            return None;
        }
        let moment: u32 = (0..).zip(&adcs).map(|(i, &adc)| i * u32::from(adc)).sum();
        let first_strip = (start - left) as u16;
        let barycenter = if charge > 0.0 {
            f32::from(first_strip) + moment as f32 / charge + 0.5
        } else {
            f32::NAN
        };
        Some(Cluster {
            det_id,
            first_strip,
            adcs,
            charge,
            barycenter_bits: barycenter.to_bits(),
        })
    }
}

pub fn is_thick(det_id: u32) -> bool {
    det_id >> 25 == 0b1101 || (det_id >> 25 == 0b1110 && det_id >> 5 & 7 >= 5)
}
