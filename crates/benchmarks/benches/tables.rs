//! Reading and writing each format, on all cores. Files go to the temporary folder.
//!
//! The table is a million HGCal-like hits of eight columns. `events` goes through it in events of
//! 10,000 rows that worker threads parse or encode, as the jobs do; `whole` takes it in one piece.

use std::hint::black_box;
use std::path::Path;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use hep_tables::{
    EventId, Events, Grouping, Layout, Reader, Renames, Rows, Schema, Values, Writer,
};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

const N_EVENTS: u64 = 100;
const ROWS_PER_EVENT: usize = 10_000;
const INTEGERS: [&str; 2] = ["detid", "layer"];
const FLOATS: [&str; 5] = ["x", "y", "z", "energy", "sigma_noise"];

type Table = Vec<(&'static str, Values)>;

fn hits(seed: u64, n_rows: usize) -> Table {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let layer = |row: usize| (row % ROWS_PER_EVENT * 52 / ROWS_PER_EVENT) as u32;
    let rows = || 0..n_rows;
    let detid = |row| 1 << 31 | layer(row) << 20 | random.random_range(0..1 << 20);
    let mut table = vec![
        ("detid", rows().map(detid).collect()),
        ("layer", rows().map(layer).collect()),
    ];
    let mut uniform = |low: f32, high| rows().map(|_| random.random_range(low..high)).collect();
    table.extend([
        ("x", uniform(-150.0, 150.0)),
        ("y", uniform(-150.0, 150.0)),
        ("energy", uniform(0.01, 2.0)),
    ]);
    table.push((
        "z",
        rows().map(|row| 322.1 + 3.7 * layer(row) as f32).collect(),
    ));
    table.push((
        "sigma_noise",
        rows()
            .map(|row| 0.0031 * (1 + layer(row) / 26) as f32)
            .collect(),
    ));
    table
}

fn write_events(path: &Path, layout: Layout, events: &[(u64, Table)]) {
    let mut writer = Writer::create(Some(path)).unwrap();
    writer.set_layout(layout);
    let encoder = writer.encoder();
    let encode = |(event, table): &(u64, Table)| {
        encoder.encode_event(
            EventId {
                run: None,
                event: Some(*event),
            },
            table,
        )
    };
    for batch in events.chunks(2 * rayon::current_num_threads()) {
        for encoded in batch.par_iter().map(encode).collect::<Vec<_>>() {
            writer.append(encoded).unwrap();
        }
    }
    writer.commit().unwrap();
}

fn parse(rows: &Rows) -> usize {
    for name in INTEGERS {
        black_box(rows.column::<u32>(name).unwrap());
    }
    for name in FLOATS {
        black_box(rows.column::<f32>(name).unwrap());
    }
    rows.len()
}

fn read_events(mut events: Events) -> usize {
    let mut n_rows = 0;
    loop {
        let batch: Vec<_> = events
            .by_ref()
            .take(2 * rayon::current_num_threads())
            .collect();
        if batch.is_empty() {
            return n_rows;
        }
        n_rows += batch
            .into_par_iter()
            .map(|event| parse(&event.unwrap().1))
            .sum::<usize>();
    }
}

fn tables(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    let n_rows = N_EVENTS as usize * ROWS_PER_EVENT;
    let events: Vec<_> = (0..N_EVENTS)
        .map(|event| (event, hits(event, ROWS_PER_EVENT)))
        .collect();
    let mut whole = hits(0, n_rows);
    whole.insert(
        0,
        (
            "event",
            (0..n_rows)
                .map(|row| (row / ROWS_PER_EVENT) as u64)
                .collect(),
        ),
    );
    let (schema, renames) = (
        Schema::new(INTEGERS.into_iter().chain(FLOATS)),
        Renames::default(),
    );
    for (format, file, layout) in [
        ("csv", "hits.csv", Layout::Flat),
        ("csv_gz", "hits.csv.gz", Layout::Flat),
        ("parquet", "hits.parquet", Layout::Flat),
        ("parquet_jagged", "hits.parquet", Layout::Jagged),
        ("root", "hits.root", Layout::Flat),
        ("root_jagged", "hits.root", Layout::Jagged),
    ] {
        let path = folder.path().join(file);
        write_events(&path, layout, &events);
        let bytes = path.metadata().unwrap().len();
        println!("tables/{format}: {bytes} bytes");
        let mut group = criterion.benchmark_group(format!("tables/{format}"));
        group.sample_size(10).sampling_mode(SamplingMode::Flat);
        group.throughput(Throughput::ElementsAndBytes {
            elements: n_rows as u64,
            bytes,
        });
        let open = || Events::open(&path, &schema, &renames, Grouping::Consecutive).unwrap();
        group.bench_function("read_events", |bencher| {
            bencher.iter(|| assert_eq!(read_events(open()), n_rows))
        });
        group.bench_function("write_events", |bencher| {
            bencher.iter(|| write_events(&path, layout, &events))
        });
        if layout == Layout::Jagged {
            continue;
        }
        group.bench_function("read_whole", |bencher| {
            bencher.iter(|| {
                parse(
                    &Reader::open(&path, &schema, &renames)
                        .unwrap()
                        .read_all()
                        .unwrap(),
                )
            });
        });
        group.bench_function("write_whole", |bencher| {
            bencher.iter(|| {
                let mut writer = Writer::create(Some(&path)).unwrap();
                writer.write(&whole).unwrap();
                writer.commit().unwrap();
            });
        });
    }
}

criterion_group!(benches, tables);
criterion_main!(benches);
