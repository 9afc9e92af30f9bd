//! What only a real GPU can show.

use rand::{Rng, SeedableRng};

use super::gpu;
use crate::kernels::{CoreProbeMath, CoreProbeSlowAdd, MathColumns};
use crate::{
    Batch, DeviceBuffer, DevicePtr, DeviceSoa, Error, EsProduct, Graph, HostSoa, Launch, Mailbox,
    ManagedBuffer, PinnedBuffer, RadixSort, Scan, Stream, math,
};

/// Enough steps to hold a stream for some milliseconds.
const SLOW: u32 = 1_000_000;
const N: usize = 100;

fn streams<const COUNT: usize>() -> Option<[Stream; COUNT]> {
    gpu().map(|device| [(); COUNT].map(|()| Stream::new(device).unwrap()))
}

/// Both pointers are the batch's, to `N` values.
fn add(batch: &mut Batch, [input, output]: [DevicePtr<u32>; 2], addend: u32, n_steps: u32) {
    let kernel = CoreProbeSlowAdd {
        input,
        output,
        n: N as u32,
        addend,
        n_steps,
    };
    // SAFETY: every caller keeps the promise above.
    unsafe { batch.launch(Launch::covering(N, 64), kernel) }.unwrap();
}

fn sum_of(
    input: &DeviceBuffer<u32>,
    addend: u32,
    n_steps: u32,
    stream: &Stream,
) -> DeviceBuffer<u32> {
    let output = DeviceBuffer::new(N, stream).unwrap();
    let mut batch = stream.batch();
    let ends = [batch.input(input), batch.output(&output)];
    add(&mut batch, ends, addend, n_steps);
    batch.submit().unwrap();
    output
}

#[test]
fn a_mailbox_gives_quick_and_slow_results_and_those_that_look_empty() {
    let Some([stream]) = streams() else { return };
    let input = DeviceBuffer::from_slice(&[1; N], &stream).unwrap();
    let mut mailbox = Mailbox::new(&stream).unwrap();
    for (addend, n_steps) in [(1, 1), (2, SLOW), (3, 1), (u32::MAX - 1, 1), (4, 1)] {
        let expected = sum_of(&input, addend, n_steps, &stream).to_vec(&stream);
        let mut batch = stream.batch();
        let ends = [batch.input(&input), mailbox.open(N, &mut batch).unwrap()];
        add(&mut batch, ends, addend, n_steps);
        batch.submit().unwrap();
        assert_eq!(mailbox.read().unwrap(), expected.unwrap());
    }
}

#[test]
fn the_twin_functions_have_the_same_bits() {
    let Some([stream]) = streams() else { return };
    let pairs = super::math::sample_pairs(1_000_000);
    let lengths = MathColumns::uniform(pairs.len());
    let mut host = HostSoa::new(lengths, &stream).unwrap();
    let device = DeviceSoa::new(lengths, &stream).unwrap();
    let columns = host.columns_mut().unwrap();
    for (at, &pair) in pairs.iter().enumerate() {
        (columns.x[at], columns.y[at]) = pair;
    }
    let mut batch = stream.batch();
    batch.upload_soa(&host, &device).unwrap();
    let kernel = CoreProbeMath {
        rows: batch.output_view(&device),
        n: pairs.len() as u32,
    };
    // SAFETY: every column has a row per pair.
    unsafe { batch.launch(Launch::covering(pairs.len(), 256), kernel) }.unwrap();
    batch.submit().unwrap();
    let mut batch = stream.batch();
    batch.download_soa(&device, &mut host).unwrap();
    batch.submit().unwrap();
    let found = host.columns().unwrap();
    for (at, &(x, y)) in pairs.iter().enumerate() {
        assert_eq!(
            [found.ln[at], found.atan2[at], found.asinh[at]].map(f32::to_bits),
            [math::ln(x), math::atan2(y, x), math::asinh(x)].map(f32::to_bits),
            "at x = {x:e}, y = {y:e}"
        );
    }
}

#[test]
fn scan_and_sort_match_the_standard_library() {
    let Some([stream]) = streams() else { return };
    let (mut scan, mut sort) = (
        Scan::new(&stream).unwrap(),
        RadixSort::new(&stream).unwrap(),
    );
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(2);
    for (len, key_bits) in [
        (0, 8),
        (1, 64),
        (2047, 3),
        (2049, 0),
        (5000, 64),
        (150_001, 20),
    ] {
        let keys: Vec<u64> = (0..len).map(|_| random.random()).collect();
        let terms: Vec<u32> = keys.iter().map(|&key| key as u32).collect();
        let mut order: Vec<u32> = (0..len as u32).collect();
        let device_keys = DeviceBuffer::from_slice(&keys, &stream).unwrap();
        let [sums, values] =
            [&terms, &order].map(|v| DeviceBuffer::from_slice(v, &stream).unwrap());
        let mut batch = stream.batch();
        scan.exclusive_sum(&mut batch, &sums, len).unwrap();
        sort.sort_pairs(&mut batch, &device_keys, &values, len, key_bits)
            .unwrap();
        batch.submit().unwrap();

        let running = terms.iter().scan(0u32, |sum, &term| {
            Some(std::mem::replace(sum, sum.wrapping_add(term)))
        });
        assert!(
            running.eq(sums.to_vec(&stream).unwrap()),
            "the sum of {len}"
        );
        order.sort_by_key(|&at| u128::from(keys[at as usize]) % (1 << key_bits));
        assert!(
            values.to_vec(&stream).unwrap() == order,
            "the order of {len}"
        );
        let sorted_keys = order.iter().map(|&at| keys[at as usize]);
        assert!(
            sorted_keys.eq(device_keys.to_vec(&stream).unwrap()),
            "the keys of {len}"
        );
    }
}

#[test]
fn a_dropped_buffer_survives_a_slow_reader_on_another_stream() {
    let Some([home, reader]) = streams() else {
        return;
    };
    let source = DeviceBuffer::from_slice(&[1; N], &home).unwrap();
    let result = sum_of(&source, 1, SLOW, &reader);
    drop(source);
    let _successor = DeviceBuffer::from_slice(&[50u32; N], &home).unwrap();
    assert_eq!(result.to_vec(&home).unwrap(), [2; N]);
}

#[test]
fn threads_see_a_product_whole_behind_a_slow_upload() {
    let Some(streams) = streams::<6>() else {
        return;
    };
    let product = EsProduct::new();
    let upload = |stream: &Stream| {
        DeviceBuffer::from_slice(&[1; N], stream).map(|ones| sum_of(&ones, 6, SLOW, stream))
    };
    std::thread::scope(|scope| {
        for (stream, addend) in streams.iter().zip(0..) {
            let product = &product;
            scope.spawn(move || {
                let sum = sum_of(product.get(stream, upload).unwrap(), addend, 0, stream);
                assert_eq!(sum.to_vec(stream).unwrap(), [7 + addend; N]);
            });
        }
    });
}

#[test]
fn a_graph_follows_changed_arguments_sizes_and_buffers() {
    let Some([stream]) = streams() else { return };
    let (mut graph, mut kept) = (Graph::new(), Vec::new());
    for round in 1..5 {
        let source = PinnedBuffer::from_slice(&[round; N], &stream).unwrap();
        let mut result = PinnedBuffer::from_slice(&[0; N], &stream).unwrap();
        let device = DeviceBuffer::new(N, &stream).unwrap();
        let n_copied = 10 * round as usize;
        let mut batch = stream.batch();
        batch.fill_range(&device, n_copied..N, 0).unwrap();
        batch
            .upload_range(&source, 0..n_copied, &device, 0)
            .unwrap();
        let values = batch.output(&device);
        add(&mut batch, [values; 2], 100 * round, SLOW / 10);
        batch.download(&device, &mut result).unwrap();
        graph.submit(batch).unwrap();
        kept.push((round, n_copied, result, device));
    }
    drop(graph);
    for (round, n_copied, result, _) in kept {
        let expected = (0..N).map(|at| {
            if at < n_copied {
                101 * round
            } else {
                100 * round
            }
        });
        assert_eq!(result.as_slice().unwrap(), expected.collect::<Vec<_>>());
    }
}

#[test]
fn kernels_reach_managed_and_pinned_memory_in_place() {
    let Some([stream]) = streams() else { return };
    let managed = ManagedBuffer::from_slice(&[4; N], &stream).unwrap();
    let mut pinned = PinnedBuffer::new(N, &stream).unwrap();
    managed.prefetch(0..N, &stream).unwrap();
    let mut batch = stream.batch();
    let ends = [batch.host_input(&managed), batch.host_output(&mut pinned)];
    add(&mut batch, ends, 1, SLOW);
    batch.submit().unwrap();
    assert_eq!(pinned.as_slice().unwrap(), [5; N]);
}

#[test]
fn the_device_stays_usable_after_refusing_too_much_memory() {
    let Some([stream]) = streams() else { return };
    let needed = 2 * stream.device().memory_bytes();
    let error = DeviceBuffer::<u8>::new(needed, &stream).unwrap_err();
    assert!(
        matches!(error, Error::OutOfMemory { free, .. } if 0 < free && free < needed),
        "{error}"
    );
    let ones = DeviceBuffer::from_slice(&[1; N], &stream).unwrap();
    assert_eq!(
        sum_of(&ones, 1, 0, &stream).to_vec(&stream).unwrap(),
        [2; N]
    );
}
