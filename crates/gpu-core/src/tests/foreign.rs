//! Memory shared with other libraries. A stream that is never told to the buffers plays their part.

use super::{address, copy_of, filled, gpu, script};
use crate::driver::Operation;
use crate::{Device, DeviceBuffer, Error, Stream};

/// Queues work that no buffer knows of.
fn behind_our_back(operation: &Operation, stream: &Stream) {
    // SAFETY: each test keeps the memory until it has waited for the work.
    unsafe {
        stream
            .queue()
            .driver()
            .enqueue(stream.queue().handle, operation)
    }
    .unwrap();
}

fn check_borrowing([theirs, ours, third]: [Stream; 3]) {
    for offset in [0, 3] {
        let memory = DeviceBuffer::<u8>::new(64, &theirs).unwrap();
        let (to, byte) = (address(&memory), 7 + offset as u8);
        behind_our_back(
            &Operation::Fill {
                to,
                byte,
                bytes: 64,
            },
            &theirs,
        );
        let producer = Some(theirs.queue().handle);
        // SAFETY: `memory` outlives it, and only the producer writes.
        let view =
            unsafe { DeviceBuffer::<u8>::borrowed(to + offset, 32, producer, &ours) }.unwrap();
        assert_eq!(address(&view) == to, offset == 0);
        let copy = copy_of(&view, &third);
        drop(view);
        behind_our_back(
            &Operation::Fill {
                to,
                byte: 0,
                bytes: 64,
            },
            &theirs,
        );
        assert_eq!(memory.to_vec(&theirs).unwrap(), [0; 64]);
        assert_eq!(copy.to_vec(&third).unwrap(), [byte; 32]);
    }
}

#[test]
fn borrowed_memory_is_read_after_its_producer_and_before_it_is_given_back() {
    let script = script();
    check_borrowing([0; 3].map(|ordinal| script.stream(ordinal)));
    assert_eq!(script.devices[0].memory_stats().live, 0);
}

#[test]
fn cuda_memory_is_borrowed_and_traced_to_its_device() {
    let Some(device) = gpu() else { return };
    let streams = [(); 3].map(|()| Stream::new(device).unwrap());
    let buffer = filled(8, 1, &streams[0]);
    assert_eq!(Device::holding(buffer.export().unwrap() + 4), Ok(device));
    let address = std::ptr::from_ref(&device) as u64;
    assert_eq!(
        Device::holding(address),
        Err(Error::NotOnDevice { address })
    );
    check_borrowing(streams);
}

#[test]
fn an_exported_block_is_complete_and_not_reused_while_others_read_it() {
    let script = script();
    let (theirs, ours) = (script.stream(0), script.stream(0));
    let (result, their_copy) = (
        filled(16, 5, &ours),
        DeviceBuffer::<u8>::new(16, &theirs).unwrap(),
    );
    let (from, to) = (result.export().unwrap(), address(&their_copy));
    behind_our_back(
        &Operation::Copy {
            from,
            to,
            bytes: 16,
        },
        &theirs,
    );
    drop(result);
    assert_eq!(filled(16, 9, &ours).to_vec(&ours).unwrap(), [9; 16]);
    assert_eq!(their_copy.to_vec(&theirs).unwrap(), [5; 16]);
}
