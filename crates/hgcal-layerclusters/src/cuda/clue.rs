//! The kernels of CLUE in their order, and the memory they work in.

use gpu_core::{Batch, DeviceBuffer, DevicePtr, Launch, RadixSort, Stream};

use super::kernels::{self, AxisPeriod, BLOCK, Cuts, Findings, GridView, HitsView, LabelsView};
use super::kernels::{LABEL_BLOCK, MIN_SLOTS, NEAR_CELLS, SCAN_BLOCK, SCAN_ITEMS, SCAN_TILE};
use super::kernels::{Neighbourhood, PlaneCuts, Point, Report};
use crate::hits::MAX_ENERGY;
use crate::rules::{Period, Plane, Rules, line_step};
use crate::{Error, TileDensity};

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
        // The findings come first.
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

impl From<Period> for AxisPeriod {
    fn from(Period { length, inverse }: Period) -> Self {
        Self { length, inverse }
    }
}

impl From<Plane> for PlaneCuts {
    fn from(plane: Plane) -> Self {
        let (n_lines, scale) = (plane.n_lines(), plane.cell_size.recip());
        Self {
            density_radius: plane.density_radius,
            neighbour_d2: plane.neighbour_d2,
            seed_d2: plane.seed_d2,
            outlier_d2: plane.outlier_d2,
            cell_size: plane.cell_size,
            column_scale: scale,
            line_scale: n_lines.map_or(scale, |n_lines| n_lines as f32 * plane.period.inverse),
            line_step: line_step(1 << u32::BITS, n_lines) as u32,
            n_lines: n_lines.map_or(i32::MAX, |n_lines| n_lines as i32),
            wrap_margin: plane.period.margin(),
            period: plane.period.into(),
        }
    }
}

pub(super) struct Clue {
    cuts: Cuts,
    neighbourhood: Neighbourhood,
    /// Whether silicon hits need the general kernels too.
    general_density: bool,
    general_link: bool,
    /// How many blocks of `LABEL_BLOCK` threads the device runs at once.
    resident_blocks: usize,
    zeroed: DeviceBuffer<u32>,
    points: DeviceBuffer<Point>,
    rho: DeviceBuffer<u32>,
    links: DeviceBuffer<u32>,
    seeds_before: DeviceBuffer<u32>,
}

impl Clue {
    pub fn new(rules: &Rules, stream: &Stream) -> Result<Self, Error> {
        let (settings, silicon) = (&rules.settings, &rules.silicon);
        let falloff = rules.falloff.unwrap_or_default();
        let reaches_far = silicon.reach_d2().sqrt() > NEAR_CELLS as f32 * silicon.cell_size;
        let blocks_per_multiprocessor = match stream.device().capability() {
            (8, 0) | (9 | 10, _) => 2,
            _ => 1,
        };
        Ok(Self {
            cuts: Cuts {
                max_energy: MAX_ENERGY,
                has_energy_cut: settings.energy_cut.is_some().into(),
                energy_cut: settings.energy_cut.unwrap_or_default(),
                neighbour_factor: settings.neighbour_factor,
                kappa: settings.kappa,
                swaps_axes: rules.swaps_axes().into(),
                silicon: rules.silicon.into(),
                tiles: rules.tiles.into(),
            },
            neighbourhood: Neighbourhood {
                power: falloff.power,
                mean: falloff.mean,
                rate: falloff.rate,
                two_by_two: (settings.scintillator == TileDensity::TwoByTwo).into(),
            },
            general_density: silicon.period.is_some() || rules.falloff.is_some(),
            general_link: silicon.period.is_some() || reaches_far,
            resident_blocks: (stream.device().multiprocessors() * blocks_per_multiprocessor)
                as usize,
            zeroed: DeviceBuffer::new(0, stream)?,
            points: DeviceBuffer::new(0, stream)?,
            rho: DeviceBuffer::new(0, stream)?,
            links: DeviceBuffer::new(0, stream)?,
            seeds_before: DeviceBuffer::new(0, stream)?,
        })
    }

    /// Adds the steps from hits to labels.
    ///
    /// # Safety
    /// Every pointer in `hits` and `to` is from this batch, and every column has a row per hit.
    pub unsafe fn enqueue<'a>(
        &'a mut self,
        batch: &mut Batch<'a>,
        hits: HitsView,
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
            padding: 0,
        };
        let (findings, seed_bits) = (zeroed.cast::<Findings>(), zeroed.offset(plan.seed_bits));
        let faults = findings.cast();
        let (cuts, labels, n_words) = (self.cuts, to.labels, plan.n_seed_words as u32);
        let seeds_before = batch.output(&self.seeds_before);
        // A hit's place in its slot is done with before its link is known.
        let links = batch.output(&self.links);
        let places = links;
        let has_tiles = hits.iphi != DevicePtr::null();

        let per_hit = Launch::covering(n, BLOCK);
        let tiles = |n: usize| Launch::blocks(n.div_ceil(SCAN_TILE as usize), SCAN_BLOCK);
        let at_once = Launch::blocks(
            n.div_ceil(LABEL_BLOCK as usize).min(self.resident_blocks),
            LABEL_BLOCK,
        );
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
                    findings,
                },
            )?;
            let state = zeroed.offset(plan.slot_scan).cast();
            batch.launch(tiles(plan.n_slots), kernels::HgcalScanSlots { grid, state })?;
            batch.launch(
                per_hit,
                kernels::HgcalScatter {
                    hits,
                    cuts,
                    grid,
                    places,
                    labels,
                },
            )?;
            if has_tiles || self.general_density {
                let kernel = self.neighbourhood;
                batch.launch(
                    per_hit,
                    kernels::HgcalDensityGeneral {
                        hits,
                        cuts,
                        kernel,
                        grid,
                        faults,
                        labels,
                    },
                )?;
            } else {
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
            }
            if has_tiles || self.general_link {
                batch.launch(
                    per_hit,
                    kernels::HgcalLinkGeneral {
                        hits,
                        cuts,
                        grid,
                        faults,
                        links,
                        seed_bits,
                        labels,
                    },
                )?;
            } else {
                batch.launch(
                    per_hit,
                    kernels::HgcalLink {
                        hits,
                        cuts,
                        grid,
                        faults,
                        links,
                        seed_bits,
                        labels,
                    },
                )?;
            }
            let state = zeroed.offset(plan.seed_scan).cast();
            let scan = kernels::HgcalScanSeeds {
                seed_bits,
                n_words,
                seeds_before,
                state,
            };
            batch.launch(tiles(plan.n_seed_words), scan)?;
            let label = kernels::HgcalLabel {
                hits,
                links,
                seed_bits,
                seeds_before,
                n_words,
                findings,
                n_points: grid.starts.offset(plan.n_slots),
                first_cluster: to.first_cluster,
                n_clusters: to.n_clusters,
                labels,
                report: to.report,
            };
            Ok(batch.launch(at_once, label)?)
        }
    }
}

/// What a sort has to look at.
#[derive(Clone, Copy)]
pub(super) struct Disorder {
    /// How many of the layer's low bits differ between hits.
    layer_bits: u32,
    ids_fall: bool,
}

impl From<Report> for Disorder {
    fn from(report: Report) -> Self {
        Self {
            layer_bits: (u32::BITS - report.layer_bits.leading_zeros()).next_multiple_of(8),
            ids_fall: report.ids_fall != 0,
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
        disorder: Disorder,
    ) -> Result<DevicePtr<u32>, Error> {
        let n = hits.n as usize;
        self.keys.grow(n, batch.stream())?;
        self.order.grow(n, batch.stream())?;
        let (keys, rows) = (batch.output(&self.keys), batch.output(&self.order));
        let ids_fall = u32::from(disorder.ids_fall);
        // SAFETY: both outputs have a row per hit.
        unsafe {
            batch.launch(
                Launch::covering(n, BLOCK),
                kernels::HgcalOrderKeys {
                    hits,
                    ids_fall,
                    keys,
                    rows,
                },
            )
        }?;
        self.sort.sort_pairs(
            batch,
            &self.keys,
            &self.order,
            n,
            disorder.layer_bits + ids_fall * u32::BITS,
        )?;
        Ok(rows)
    }
}
