//! The kernels of CLUE in their order, and the memory they work in.

use gpu_core::{Batch, DeviceBuffer, DevicePtr, Launch, RadixSort, Stream};

use super::kernels::{self, BLOCK, Cuts, GridView, HitsView, LabelsView, Point, Report};
use super::kernels::{MAX_WALK, MIN_SLOTS, SCAN_BLOCK, SCAN_ITEMS, SCAN_TILE};
use crate::hits::MAX_ENERGY;
use crate::settings::Rules;
use crate::{Error, Hits};

/// Passes that, with the labelling itself, reach the top of a chain through every hit.
const SHORTENINGS: u32 = 3;
const _: () = assert!((MAX_WALK as usize).pow(SHORTENINGS + 1) >= Hits::MAX_LEN);
/// Words in 16 bytes, the alignment of what is scanned.
const VECTOR: usize = SCAN_ITEMS as usize;

/// Where one run of the kernels leaves its results.
pub(super) struct Destination {
    pub labels: LabelsView,
    pub report: DevicePtr<Report>,
    /// The number of the first cluster, or null for 0.
    pub first_cluster: DevicePtr<u32>,
    /// Receives the number after the last cluster.
    pub n_clusters: DevicePtr<u32>,
}

/// The sizes for an event, and the offsets of all that must start as zero, which one fill clears.
struct Plan {
    n_slots: usize,
    n_seed_words: usize,
    slot_scan: usize,
    seed_scan: usize,
    seed_bits: usize,
    starts: usize,
    n_zeroed: usize,
}

impl Plan {
    fn new(n_hits: usize) -> Self {
        let n_slots = (2 * n_hits).next_power_of_two().max(MIN_SLOTS as usize);
        let n_seed_words = n_hits.div_ceil(32).next_multiple_of(VECTOR);
        let state = |n: usize| (2 * (1 + n.div_ceil(SCAN_TILE as usize))).next_multiple_of(VECTOR);
        // The fault flags come first.
        let slot_scan = VECTOR;
        let seed_scan = slot_scan + state(n_slots);
        let seed_bits = seed_scan + state(n_seed_words);
        let starts = seed_bits + n_seed_words;
        let n_zeroed = starts + n_slots + VECTOR;
        Self {
            n_slots,
            n_seed_words,
            slot_scan,
            seed_scan,
            seed_bits,
            starts,
            n_zeroed,
        }
    }
}

pub(super) struct Clue {
    cuts: Cuts,
    zeroed: DeviceBuffer<u32>,
    points: DeviceBuffer<Point>,
    rho: DeviceBuffer<u32>,
    links: DeviceBuffer<u32>,
    seeds_before: DeviceBuffer<u32>,
}

impl Clue {
    pub fn new(rules: &Rules, stream: &Stream) -> Result<Self, Error> {
        let settings = &rules.settings;
        Ok(Self {
            cuts: Cuts {
                max_energy: MAX_ENERGY,
                has_energy_cut: settings.energy_cut.is_some().into(),
                energy_cut: settings.energy_cut.unwrap_or_default(),
                density_radius: settings.density_radius,
                neighbour_d2: rules.neighbour_d2,
                neighbour_factor: settings.neighbour_factor,
                kappa: settings.kappa,
                seed_d2: rules.seed_d2,
                outlier_d2: rules.outlier_d2,
                cell_size: rules.cell_size,
            },
            zeroed: DeviceBuffer::new(0, stream)?,
            points: DeviceBuffer::new(0, stream)?,
            rho: DeviceBuffer::new(0, stream)?,
            links: DeviceBuffer::new(0, stream)?,
            seeds_before: DeviceBuffer::new(0, stream)?,
        })
    }

    /// Adds the steps from hits to labels. Without `shorten`, long chains are only reported.
    ///
    /// # Safety
    /// Every pointer in `hits` and `to` is from this batch, and every column has a row per hit.
    pub unsafe fn enqueue<'a>(
        &'a mut self,
        batch: &mut Batch<'a>,
        hits: HitsView,
        shorten: bool,
        to: Destination,
    ) -> Result<(), Error> {
        let (n, stream) = (hits.n as usize, batch.stream());
        let plan = Plan::new(n);
        self.zeroed.grow(plan.n_zeroed, stream)?;
        self.points.grow(n, stream)?;
        self.rho.grow(n, stream)?;
        self.links.grow(n, stream)?;
        self.seeds_before.grow(plan.n_seed_words + 1, stream)?;

        batch.fill_range(&self.zeroed, 0..plan.n_zeroed, 0)?;
        let zeroed = batch.output(&self.zeroed);
        let grid = GridView {
            starts: zeroed.offset(plan.starts),
            points: batch.output(&self.points),
            rho: batch.output(&self.rho),
            n_slots: plan.n_slots as u32,
            scale: self.cuts.cell_size.recip(),
        };
        let (faults, seed_bits) = (zeroed, zeroed.offset(plan.seed_bits));
        let (cuts, labels, n_words) = (self.cuts, to.labels, plan.n_seed_words as u32);
        let seeds_before = batch.output(&self.seeds_before);
        // A hit's place in its slot is done with before its link is known, and the densities
        // before chains are shortened.
        let mut links = batch.output(&self.links);
        let (places, mut shorter) = (links, grid.rho);

        let per_hit = Launch::covering(n, BLOCK);
        let tiles = |n: usize| Launch::blocks(n.div_ceil(SCAN_TILE as usize), SCAN_BLOCK);
        // SAFETY: the workspace has the plan's sizes and alignment and is zeroed, each kernel
        // follows those whose output it reads, and the caller vouches for the rest.
        unsafe {
            batch.launch(
                per_hit,
                kernels::HgcalCount {
                    hits,
                    cuts,
                    grid,
                    places,
                    faults,
                },
            )?;
            let state = zeroed.offset(plan.slot_scan).cast();
            batch.launch(tiles(plan.n_slots), kernels::HgcalScanSlots { grid, state })?;
            batch.launch(
                per_hit,
                kernels::HgcalScatter {
                    hits,
                    grid,
                    places,
                    labels,
                },
            )?;
            batch.launch(
                per_hit,
                kernels::HgcalDensity {
                    hits,
                    cuts,
                    grid,
                    faults,
                    labels,
                },
            )?;
            let link = kernels::HgcalLink {
                hits,
                cuts,
                grid,
                faults,
                links,
                seed_bits,
                labels,
            };
            batch.launch(per_hit, link)?;
            let state = zeroed.offset(plan.seed_scan).cast();
            let scan = kernels::HgcalScanSeeds {
                seed_bits,
                n_words,
                seeds_before,
                state,
            };
            batch.launch(tiles(plan.n_seed_words), scan)?;
            for _ in 0..if shorten { SHORTENINGS } else { 0 } {
                batch.launch(
                    per_hit,
                    kernels::HgcalShorten {
                        links,
                        n: n as u32,
                        shorter,
                    },
                )?;
                (links, shorter) = (shorter, links);
            }
            let label = kernels::HgcalLabel {
                hits,
                links,
                seed_bits,
                seeds_before,
                n_words,
                faults,
                n_points: grid.starts.offset(plan.n_slots),
                first_cluster: to.first_cluster,
                n_clusters: to.n_clusters,
                labels,
                report: to.report,
            };
            Ok(batch.launch(per_hit, label)?)
        }
    }
}

/// Finds the row of each rank, for hits that come in another order.
pub(super) struct Sorter {
    sort: RadixSort,
    keys: DeviceBuffer<u64>,
    order: DeviceBuffer<u32>,
}

impl Sorter {
    pub fn new(stream: &Stream) -> Result<Self, Error> {
        Ok(Self {
            sort: RadixSort::new(stream)?,
            keys: DeviceBuffer::new(0, stream)?,
            order: DeviceBuffer::new(0, stream)?,
        })
    }

    /// Adds the sort, and returns where the order will be.
    ///
    /// # Safety
    /// `hits` is from this batch.
    pub unsafe fn enqueue<'a>(
        &'a mut self,
        batch: &mut Batch<'a>,
        hits: HitsView,
    ) -> Result<DevicePtr<u32>, Error> {
        let n = hits.n as usize;
        self.keys.grow(n, batch.stream())?;
        self.order.grow(n, batch.stream())?;
        let (keys, rows) = (batch.output(&self.keys), batch.output(&self.order));
        // SAFETY: both outputs have a row per hit.
        unsafe {
            batch.launch(
                Launch::covering(n, BLOCK),
                kernels::HgcalOrderKeys { hits, keys, rows },
            )
        }?;
        self.sort
            .sort_pairs(batch, &self.keys, &self.order, n, u64::BITS)?;
        Ok(rows)
    }
}
