//! The device's copy of a monolith, laid out as `kernels/splines/monolith.cuh` describes.

use gpu_core::{Batch, DeviceBuffer, PinnedBuffer, Result, Stream};

use crate::interpolation::Row;
use crate::kernels::{GROUP_EVENTS, MonolithView, Part, RunEntry, TILE_BITS};
use crate::limits::{MAX_DIALS, MAX_EVENTS};
use crate::monolith::Monolith;
use crate::tile::{Axes, RunView, TILE_EVENTS, Tile};

const TILE_GROUPS: usize = TILE_EVENTS / GROUP_EVENTS as usize;
/// Rows gathered in pinned memory for each copy.
const STAGED_ROWS: usize = 1 << 18;

const _: () = assert!(TILE_EVENTS == 1 << TILE_BITS && TILE_EVENTS <= STAGED_ROWS);
const _: () = assert!(
    MAX_DIALS << TILE_BITS <= 1 << 32,
    "a part's place has 32 bits"
);
const _: () = assert!(MAX_EVENTS < 1 << 32, "a run's stride has 32 bits");

/// A monolith in one device's memory.
pub struct DeviceMonolith {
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

    /// The argument that gives it to the batch's kernels.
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

    pub(crate) fn bytes(&self) -> usize {
        self.rows.len() * size_of::<Row>()
            + self.runs.len() * size_of::<RunEntry>()
            + self.parts.len() * size_of::<Part>()
            + (self.tile_starts.len() + self.group_starts.len()) * size_of::<u64>()
    }

    fn upload(monolith: &Monolith, stream: &Stream) -> Result<Self> {
        let _span = tracing::info_span!("splines.upload").entered();
        let (tiles, axes) = (&monolith.0.tiles, monolith.axes());
        let (runs, tile_starts) = run_entries(monolith);
        let (mut parts, mut group_starts) = (Vec::new(), vec![0]);
        // The monolith's other users wait for this upload, so it must not enter rayon's pool, where
        // its thread could take up one of them.
        for group in tiles.iter().flat_map(|tile| parts_by_group(tile, axes)) {
            parts.extend(group);
            group_starts.push(parts.len() as u64);
        }
        Ok(Self {
            rows: upload_rows(monolith, stream)?,
            runs: DeviceBuffer::from_slice(&runs, stream)?,
            tile_starts: DeviceBuffer::from_slice(&tile_starts, stream)?,
            parts: DeviceBuffer::from_slice(&parts, stream)?,
            group_starts: DeviceBuffer::from_slice(&group_starts, stream)?,
            n_events: monolith.n_events() as u32,
            n_dials: monolith.dials().len() as u32,
        })
    }
}

/// Every tile's runs, and where each tile's start, then their total.
fn run_entries(monolith: &Monolith) -> (Vec<RunEntry>, Vec<u64>) {
    let counts = monolith.response_counts();
    let (mut next_rows, mut n_rows) = (Vec::new(), 0);
    for (dial, count) in (0..).zip(&counts) {
        next_rows.push(n_rows);
        n_rows += (count * monolith.axes().n_segments(dial)) as u64;
    }
    let (mut runs, mut tile_starts) = (Vec::new(), vec![0]);
    for tile in &monolith.0.tiles {
        for run in &tile.runs {
            let next_row = &mut next_rows[run.dial as usize];
            runs.push(RunEntry {
                first_row: *next_row,
                dial: run.dial,
                stride: counts[run.dial as usize] as u32,
            });
            *next_row += u64::from(run.n_responses);
        }
        tile_starts.push(runs.len() as u64);
    }
    (runs, tile_starts)
}

/// Gathers the tiles' rows by dial, then segment, then event.
fn upload_rows(monolith: &Monolith, stream: &Stream) -> Result<DeviceBuffer<Row>> {
    let (tiles, axes) = (&monolith.0.tiles, monolith.axes());
    let mut runs: Vec<RunView> = tiles.iter().flat_map(|tile| tile.runs(axes)).collect();
    // A stable sort, which keeps each dial's tiles in order.
    runs.sort_by_key(|run| run.dial);
    let mut stretches = runs
        .chunk_by(|a, b| a.dial == b.dial)
        .flat_map(|runs| {
            (0..axes.n_segments(runs[0].dial as u32))
                .flat_map(move |segment| runs.iter().map(move |run| run.segment(segment)))
        })
        .peekable();

    let rows = DeviceBuffer::new(tiles.iter().map(|tile| tile.rows.len()).sum(), stream)?;
    let mut staging = PinnedBuffer::new(rows.len().min(STAGED_ROWS), stream)?;
    let mut n_sent = 0;
    while n_sent < rows.len() {
        let (room, mut n_staged) = (staging.as_mut_slice()?, 0);
        while let Some(stretch) = stretches.next_if(|next| next.len() <= room.len() - n_staged) {
            room[n_staged..][..stretch.len()].copy_from_slice(stretch);
            n_staged += stretch.len();
        }
        let mut batch = stream.batch();
        batch.upload_range(&staging, 0..n_staged, &rows, n_sent)?;
        batch.submit()?;
        n_sent += n_staged;
    }
    Ok(rows)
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
