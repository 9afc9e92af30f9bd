//! Which barrel and endcap channels exist, and where each sits in a flat table.

use std::sync::LazyLock;

use crate::names::named;
use crate::{ChannelId, Subdetector};

const SECTORS: i32 = 72;
const BARREL: Rings = Rings {
    subdetector: Subdetector::Barrel,
    first: 1,
    last: 16,
    depths: 4,
};
const ENDCAP: Rings = Rings {
    subdetector: Subdetector::Endcap,
    first: 16,
    last: 29,
    depths: 7,
};
const RUN1_CHANNELS_PER_SIDE: i32 = 1296;

/// The number of cells of the (side, ring, sector, depth) grid that holds the channels of every
/// era.
pub(crate) const GRID_CELLS: usize = (BARREL.cells() + ENDCAP.cells()) as usize;
const _: () = assert!(GRID_CELLS == crate::kernels::GRID_CELLS as usize);

struct Rings {
    subdetector: Subdetector,
    first: i32,
    last: i32,
    depths: i32,
}

impl Rings {
    const fn cells(&self) -> i32 {
        2 * (self.last - self.first + 1) * SECTORS * self.depths
    }

    fn ids(&'static self) -> impl Iterator<Item = ChannelId> {
        let ietas = (self.first..=self.last).flat_map(|ring| [ring, -ring]);
        let towers = ietas.flat_map(|ieta| (1..=SECTORS).map(move |iphi| (ieta, iphi)));
        towers.flat_map(move |(ieta, iphi)| {
            (1..=self.depths)
                .filter_map(move |depth| ChannelId::checked(self.subdetector, ieta, iphi, depth))
        })
    }
}

/// The grid cell of `id`, which is also its Run 3 index. Twin: `locate` in `channel.cuh`.
#[inline]
pub(crate) fn grid_cell(id: ChannelId) -> Option<usize> {
    let (rings, start) = match id.subdetector() {
        Subdetector::Barrel => (BARREL, 0),
        Subdetector::Endcap => (ENDCAP, BARREL.cells()),
        _ => return None,
    };
    let Rings {
        first,
        last,
        depths,
        ..
    } = rings;
    let ring = id.ieta().abs();
    let row = if id.ieta() > 0 {
        ring - first
    } else {
        2 * last - first + 1 - ring
    };
    let inside = (first..=last).contains(&ring) && id.iphi() <= SECTORS && id.depth() <= depths;
    inside.then_some((start + (row * SECTORS + id.iphi() - 1) * depths + id.depth() - 1) as usize)
}

fn run1_index(id: ChannelId) -> usize {
    let (ring, iphi, depth) = (id.ieta().abs(), id.iphi(), id.depth());
    let side = if id.ieta() < 0 {
        RUN1_CHANNELS_PER_SIDE
    } else {
        0
    };
    let in_side = if id.subdetector() == Subdetector::Barrel {
        18 * (iphi - 1) + (if ring < 16 { ring - 1 } else { 16 }) + depth - 1
    } else {
        let in_sector = match ring {
            ..=17 => ring - 16,
            18..=27 => 2 * (ring - 17) + depth - 1,
            28 => 22 + depth,
            _ => 25 + depth,
        };
        2 * RUN1_CHANNELS_PER_SIDE + 8 * (iphi - 1) + 20 * (iphi / 2) + in_sector
    };
    (side + in_side) as usize
}

/// A segmentation of the barrel and endcap. It fixes the dense index: barrel first, then endcap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Era {
    /// 5,184 channels in as many slots, read out by QIE8 chips.
    Run1,
    /// 15,840 channels in 23,328 slots, read out by SiPMs and QIE11 chips.
    Run3,
}

named!(Era, "era");

impl Era {
    /// Every era.
    pub const ALL: &[Self] = &[Self::Run1, Self::Run3];

    /// `run1` or `run3`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Run1 => "run1",
            Self::Run3 => "run3",
        }
    }

    /// The number of slots in a table, those of channels that do not exist included.
    pub fn slots(self) -> usize {
        match self {
            Self::Run1 => 4 * RUN1_CHANNELS_PER_SIDE as usize,
            Self::Run3 => GRID_CELLS,
        }
    }

    /// The slot of a channel; `None` unless it is a barrel or endcap channel of this era.
    pub fn dense_index(self, id: ChannelId) -> Option<usize> {
        let cell = grid_cell(id).filter(|_| self.is_instrumented(id))?;
        Some(match self {
            Self::Run1 => run1_index(id),
            Self::Run3 => cell,
        })
    }

    /// Every barrel and endcap channel with its dense index, in index order.
    pub fn channels(self) -> &'static [(usize, ChannelId)] {
        static RUN1: LazyLock<Vec<(usize, ChannelId)>> =
            LazyLock::new(|| Era::Run1.list_channels());
        static RUN3: LazyLock<Vec<(usize, ChannelId)>> =
            LazyLock::new(|| Era::Run3.list_channels());
        match self {
            Self::Run1 => &RUN1,
            Self::Run3 => &RUN3,
        }
    }

    fn list_channels(self) -> Vec<(usize, ChannelId)> {
        let ids = BARREL.ids().chain(ENDCAP.ids());
        let mut channels: Vec<_> = ids
            .filter_map(|id| Some((self.dense_index(id)?, id)))
            .collect();
        channels.sort_unstable_by_key(|&(index, _)| index);
        channels
    }

    /// Whether a cell of the grid is read out.
    fn is_instrumented(self, id: ChannelId) -> bool {
        use Subdetector::Barrel;
        let ring = id.ieta().abs();
        let depths = match (self, id.subdetector(), ring) {
            (Self::Run1, Barrel, ..=14) => 1..=1,
            (Self::Run1, Barrel, _) => 1..=2,
            (Self::Run1, _, 16) => 3..=3,
            (Self::Run1, _, 17) => 1..=1,
            (Self::Run1, _, 27 | 28) => 1..=3,
            (Self::Run1, _, _) => 1..=2,
            (Self::Run3, Barrel, ..=15) => 1..=4,
            (Self::Run3, Barrel, _) | (Self::Run3, _, 29) => 1..=3,
            (Self::Run3, _, 16) => 4..=4,
            (Self::Run3, _, 17) => 2..=3,
            (Self::Run3, _, 18) => 1..=5,
            (Self::Run3, _, 19..=25) => 1..=6,
            (Self::Run3, _, _) => 1..=7,
        };
        // From ring 21 on a tower is two sectors wide and takes the odd one's number.
        depths.contains(&id.depth()) && (ring < 21 || id.iphi() % 2 == 1)
    }
}
