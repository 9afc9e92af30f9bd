//! The device's copy of a monolith, laid out as `kernels/splines/monolith.cuh` describes.

use gpu_core::{Batch, DeviceBuffer, Result, Stream};

use crate::interpolation::Row;
use crate::kernels::{GROUP_EVENTS, MonolithView, Part, RunEntry, TILE_BITS};
use crate::limits::MAX_DIALS;
use crate::monolith::Monolith;
use crate::tile::{Axes, TILE_EVENTS, Tile};

const TILE_GROUPS: usize = TILE_EVENTS / GROUP_EVENTS as usize;

const _: () = assert!(TILE_EVENTS == 1 << TILE_BITS);
const _: () = assert!(
    MAX_DIALS << TILE_BITS <= 1 << 32,
    "a part's place has 32 bits"
);

pub(crate) struct DeviceMonolith {
    rows: DeviceBuffer<Row>,
    runs: DeviceBuffer<RunEntry>,
    tile_starts: DeviceBuffer<u64>,
    parts: DeviceBuffer<Part>,
    group_starts: DeviceBuffer<u64>,
    n_events: u32,
    n_dials: u32,
}

impl DeviceMonolith {
    /// The copy on the stream's device, which the first caller uploads.
    pub fn of<'a>(monolith: &'a Monolith, stream: &Stream) -> Result<&'a Self> {
        monolith
            .0
            .on_devices
            .get(stream, |stream| Self::upload(monolith, stream))
    }

    pub fn view<'a>(&'a self, batch: &mut Batch<'a>) -> MonolithView {
        MonolithView {
            rows: batch.input(&self.rows),
            runs: batch.input(&self.runs),
            tile_starts: batch.input(&self.tile_starts),
            parts: batch.input(&self.parts),
            group_starts: batch.input(&self.group_starts),
            n_events: self.n_events,
            n_dials: self.n_dials,
        }
    }

    fn upload(monolith: &Monolith, stream: &Stream) -> Result<Self> {
        let _span = tracing::info_span!("splines.upload").entered();
        let (tiles, axes) = (&monolith.0.tiles, monolith.axes());
        let rows = DeviceBuffer::new(tiles.iter().map(|tile| tile.rows.len()).sum(), stream)?;
        let (mut runs, mut tile_starts, mut first_row) = (Vec::new(), Vec::new(), 0);
        for tile in tiles {
            rows.write(first_row, &tile.rows, stream)?;
            tile_starts.push(runs.len() as u64);
            for run in tile.runs(axes) {
                let (dial, n_responses) = (run.dial as u32, run.events.len() as u32);
                runs.push(RunEntry {
                    first_row: first_row as u64,
                    dial,
                    n_responses,
                });
                first_row += run.rows.len();
            }
        }

        let (mut parts, mut group_starts) = (Vec::new(), vec![0]);
        // The monolith's other users wait for this upload, so it must not enter rayon's pool, where
        // its thread could take up one of them.
        for group in tiles.iter().flat_map(|tile| parts_by_group(tile, axes)) {
            parts.extend(group);
            group_starts.push(parts.len() as u64);
        }
        Ok(Self {
            rows,
            runs: DeviceBuffer::from_slice(&runs, stream)?,
            tile_starts: DeviceBuffer::from_slice(&tile_starts, stream)?,
            parts: DeviceBuffer::from_slice(&parts, stream)?,
            group_starts: DeviceBuffer::from_slice(&group_starts, stream)?,
            n_events: monolith.n_events() as u32,
            n_dials: monolith.dials().len() as u32,
        })
    }
}

fn parts_by_group(tile: &Tile, axes: &Axes) -> [Vec<Part>; TILE_GROUPS] {
    let group_of = |event: &u16| usize::from(*event) / GROUP_EVENTS as usize;
    let mut groups: [Vec<Part>; TILE_GROUPS] = Default::default();
    for (index, run) in tile.runs(axes).enumerate() {
        let mut place = (index as u32) << TILE_BITS;
        for events in run.events.chunk_by(|a, b| group_of(a) == group_of(b)) {
            let mask = events
                .iter()
                .map(|&event| 1 << (u32::from(event) % GROUP_EVENTS))
                .sum();
            groups[group_of(&events[0])].push(Part { mask, place });
            place += events.len() as u32;
        }
    }
    groups
}
