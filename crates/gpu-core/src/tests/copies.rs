//! Copies, graphs and structures of arrays, on the scripted driver.

use super::{fill, filled, script};
use crate::driver::scripted::LAUNCH_FAILED;
use crate::kernels::MathColumns;
use crate::{
    Backend, DeviceBox, DeviceBuffer, DeviceSoa, Error, Graph, HostSoa, PinnedBox, PinnedBuffer,
};

#[test]
fn the_host_waits_before_touching_either_end_of_a_copy() {
    let stream = script().stream(0);
    let mut source = PinnedBuffer::from_slice(&[1u32, 2, 3], &stream).unwrap();
    let mut result = PinnedBuffer::new(3, &stream).unwrap();
    let device = DeviceBuffer::new(3, &stream).unwrap();
    let mut batch = stream.batch();
    batch.upload(&source, &device).unwrap();
    batch.submit().unwrap();
    source.as_mut_slice().unwrap().fill(0);
    let mut batch = stream.batch();
    batch.download(&device, &mut result).unwrap();
    batch.submit().unwrap();
    drop(device);
    assert_eq!(result.as_slice().unwrap(), [1, 2, 3]);
}

#[test]
fn single_values_make_the_round_trip() {
    let stream = script().stream(0);
    let device = DeviceBox::new(2.5f32, &stream).unwrap();
    let mut host = PinnedBox::new(0.0, &stream).unwrap();
    let mut batch = stream.batch();
    batch.download_value(&device, &mut host).unwrap();
    batch.submit().unwrap();
    assert_eq!(host.get(), Ok(2.5));
    host.set(4.0).unwrap();
    let mut batch = stream.batch();
    batch.upload(&host, &device).unwrap();
    batch.submit().unwrap();
    assert_eq!(device.get(&stream), Ok(4.0));
}

#[test]
fn slices_longer_than_the_staging_buffer_arrive_whole() {
    let stream = script().stream(0);
    let values: Vec<u32> = (0..9_000_001).collect();
    let device = DeviceBuffer::from_slice(&values, &stream).unwrap();
    assert!(device.to_vec(&stream).unwrap() == values);
    assert_eq!(device.read(5..7, &stream).unwrap(), [5, 6]);
    assert_eq!(device.read(5..5, &stream).unwrap(), [0; 0]);
}

#[test]
fn counts_are_checked_against_both_ends() {
    let stream = script().stream(0);
    let (host, device) = (
        PinnedBuffer::new(8, &stream).unwrap(),
        filled(4, 0, &stream),
    );
    let mut batch = stream.batch();
    assert_eq!(
        batch.upload(&host, &device),
        Err(Error::LengthMismatch { from: 8, to: 4 })
    );
    let outside = |range, len| Err(Error::OutOfRange { range, len });
    assert_eq!(
        batch.upload_range(&host, 6..9, &device, 0),
        outside(6..9, 8)
    );
    assert_eq!(
        batch.upload_range(&host, 0..3, &device, 2),
        outside(2..5, 4)
    );
    assert_eq!(
        batch.upload_range(&host, 0..3, &device, usize::MAX),
        outside(usize::MAX..usize::MAX, 4)
    );
    assert_eq!(batch.fill_range(&device, 0..5, 0), outside(0..5, 4));
    assert_eq!(
        batch.copy_range(&device, 0..2, &device, 1),
        Err(Error::Overlap)
    );
}

#[test]
fn device_memory_stays_on_its_device_and_pinned_memory_serves_both() {
    let script = script();
    let (first, second) = (script.stream(0), script.stream(1));
    let (source, target) = (filled(4, 6, &first), filled(4, 0, &second));
    assert_eq!(
        source.to_vec(&second),
        Err(Error::WrongDevice { owner: 0, user: 1 })
    );
    let mut host = PinnedBuffer::new(4, &first).unwrap();
    let mut batch = first.batch();
    batch.download(&source, &mut host).unwrap();
    batch.submit().unwrap();
    let mut batch = second.batch();
    batch.upload(&host, &target).unwrap();
    batch.submit().unwrap();
    drop(host);
    assert_eq!(target.to_vec(&second).unwrap(), [6; 4]);
}

#[test]
fn a_failure_of_queued_work_reaches_the_reader() {
    let script = script();
    let stream = script.stream(0);
    let buffer = filled(4, 0, &stream);
    script.fail("synchronize_stream", Some(LAUNCH_FAILED));
    assert!(matches!(
        buffer.to_vec(&stream),
        Err(Error::Driver {
            code: LAUNCH_FAILED,
            ..
        })
    ));
}

#[test]
fn an_event_completes_when_its_stream_passes_it() {
    let script = script();
    let (stream, other) = (script.stream(0), script.stream(1));
    let buffer = filled(4, 1, &stream);
    let event = stream.record().unwrap();
    fill(&buffer, 2, &stream);
    assert_eq!(event.is_complete(), Ok(false));
    other.wait(&event).unwrap();
    other.synchronize().unwrap();
    assert_eq!(event.is_complete(), Ok(true));
    assert_eq!(stream.record().unwrap().is_complete(), Ok(false));
}

#[test]
fn a_graph_is_replayed_patched_or_rebuilt_to_match_the_batch() {
    let script = script();
    let stream = script.stream(0);
    let (buffer, mut graph) = (filled(2, 0, &stream), Graph::new());
    let mut check = |bytes: &[u8], calls: &[&str]| {
        script.take_calls();
        let mut batch = stream.batch();
        for (at, &byte) in bytes.iter().enumerate() {
            batch.fill_range(&buffer, at..at + 1, byte).unwrap();
        }
        graph.submit(batch).unwrap();
        assert_eq!(script.take_calls(), calls);
        assert_eq!(buffer.read(0..bytes.len(), &stream).unwrap(), bytes);
    };
    check(&[1, 2], &["instantiate", "launch"]);
    check(&[1, 2], &["launch"]);
    check(&[1, 3], &["update", "launch"]);
    check(&[4], &["instantiate", "launch"]);
    check(&[], &[]);
    script.fail("update", Some(1));
    check(&[5], &["update", "instantiate", "launch"]);
}

#[test]
fn columns_share_one_allocation_and_copy_as_a_whole_or_a_prefix() {
    let script = script();
    let stream = script.stream(0);
    let lengths = MathColumns {
        x: 3,
        y: 0,
        ..MathColumns::uniform(40)
    };
    let mut host = HostSoa::new(lengths, &stream).unwrap();
    let columns = host.columns_mut().unwrap();
    columns.x.copy_from_slice(&[1.0, 2.0, 3.0]);
    columns.asinh.fill(4.0);
    script.take_calls();
    let device = DeviceSoa::new(lengths, &stream).unwrap();
    let mut batch = stream.batch();
    batch.upload_soa(&host, &device).unwrap();
    batch.submit().unwrap();
    assert_eq!(script.take_calls(), ["allocate", "enqueue"]);

    let mut prefix = HostSoa::new(
        MathColumns {
            y: 0,
            ..MathColumns::uniform(2)
        },
        &stream,
    )
    .unwrap();
    let mut batch = stream.batch();
    batch.download_soa(&device, &mut prefix).unwrap();
    batch.submit().unwrap();
    let columns = prefix.columns().unwrap();
    assert_eq!((columns.x, columns.asinh), (&[1.0, 2.0][..], &[4.0; 2][..]));

    prefix.reshape(MathColumns::uniform(2), &stream).unwrap();
    let refusal = stream.batch().download_soa(&device, &mut prefix);
    assert_eq!(
        refusal,
        Err(Error::OutOfRange {
            range: 0..2,
            len: 0
        })
    );
}

#[test]
fn backends_read_back_from_their_text() {
    for backend in [Backend::Auto, Backend::Cpu, Backend::Cuda(3)] {
        assert_eq!(backend.to_string().to_uppercase().parse(), Ok(backend));
    }
    assert_eq!("cuda".parse(), Ok(Backend::Gpus));
    assert!(
        "cuda:x"
            .parse::<Backend>()
            .unwrap_err()
            .to_string()
            .contains("\"cuda:x\"")
    );
    assert!(
        Backend::Cuda(1000).device().is_err(),
        "an explicit GPU never falls back"
    );
}
