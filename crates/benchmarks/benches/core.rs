//! The allocator and `EsProduct`, on their fast paths.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use criterion::{Criterion, criterion_group, criterion_main};
use gpu_core::{Device, DeviceBuffer, EsProduct, Stream};

fn allocate_and_free(stream: &Stream) {
    black_box(DeviceBuffer::<u8>::new(black_box(1 << 20), stream).unwrap());
}

/// The time of the slowest of eight threads, each with its own stream.
fn in_eight_threads(device: Device, n_calls: u64) -> Duration {
    let start = Barrier::new(8);
    let work = || {
        let stream = Stream::new(device).unwrap();
        allocate_and_free(&stream);
        start.wait();
        let began = Instant::now();
        (0..n_calls).for_each(|_| allocate_and_free(&stream));
        began.elapsed()
    };
    std::thread::scope(|scope| {
        let threads = [(); 8].map(|()| scope.spawn(work));
        let times = threads.map(|thread| thread.join().unwrap());
        times.into_iter().fold(Duration::ZERO, Duration::max)
    })
}

fn core(criterion: &mut Criterion) {
    let Some(device) = test_support::gpu() else {
        return;
    };
    let stream = Stream::new(device).unwrap();
    criterion.bench_function("cuda/core/alloc-1", |b| {
        b.iter(|| allocate_and_free(&stream))
    });
    criterion.bench_function("cuda/core/alloc-8", |b| {
        b.iter_custom(|n_calls| in_eight_threads(device, n_calls));
    });

    let product = EsProduct::new();
    let get = || {
        let upload = |stream: &Stream| DeviceBuffer::from_slice(&[7u8], stream);
        black_box(&product).get(black_box(&stream), upload).unwrap()
    };
    assert_eq!(get().to_vec(&stream).unwrap(), [7]);
    criterion.bench_function("cuda/core/product-hit", |b| b.iter(get));
}

criterion_group!(benches, core);
criterion_main!(benches);
