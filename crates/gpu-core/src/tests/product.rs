//! `EsProduct`, on the scripted driver.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{copy_of, filled, script};
use crate::driver::scripted::LAUNCH_FAILED;
use crate::{DeviceBuffer, Error, EsProduct, Result, Stream};

/// A product of four sevens that counts its uploads.
#[derive(Default)]
struct Sevens {
    product: EsProduct<DeviceBuffer<u8>>,
    n_uploads: AtomicUsize,
}

impl Sevens {
    fn get(&self, stream: &Stream) -> Result<&DeviceBuffer<u8>> {
        self.product.get(stream, |stream| {
            self.n_uploads.fetch_add(1, Ordering::Relaxed);
            DeviceBuffer::from_slice(&[7; 4], stream)
        })
    }

    fn check(&self, stream: &Stream, n_uploads: usize) {
        assert_eq!(self.get(stream).unwrap().to_vec(stream).unwrap(), [7; 4]);
        assert_eq!(self.n_uploads.load(Ordering::Relaxed), n_uploads);
    }
}

#[test]
fn the_stream_whose_handle_is_null_uploads_once_and_becomes_ready() {
    let (script, sevens) = (script(), Sevens::default());
    let stream = script.stream(0);
    assert_eq!(stream.queue().handle, 0);
    sevens.get(&stream).unwrap();
    sevens.check(&stream, 1);
    sevens.get(&stream).unwrap();
    script.take_calls();
    sevens.get(&stream).unwrap();
    assert_eq!(script.take_calls(), [""; 0]);
}

#[test]
fn another_stream_waits_once_for_a_late_upload_and_the_host_never() {
    let (script, sevens) = (script(), Sevens::default());
    let (uploader, user) = (script.stream(0), script.stream(0));
    sevens.get(&uploader).unwrap();
    let end_of_upload = uploader.record().unwrap();
    script.take_calls();
    sevens.get(&user).unwrap();
    sevens.get(&user).unwrap();
    assert_eq!(
        script.take_calls(),
        ["event_is_complete", "wait_for_event", "event_is_complete"]
    );
    script.run(&user);
    assert_eq!(end_of_upload.is_complete(), Ok(true));
}

#[test]
fn each_device_has_its_own_upload_and_event() {
    let (script, sevens) = (script(), Sevens::default());
    let streams = [1, 1, 0, 0].map(|ordinal| script.stream(ordinal));
    sevens.get(&streams[0]).unwrap();
    sevens.check(&streams[1], 1);
    sevens.get(&streams[2]).unwrap();
    sevens.check(&streams[3], 2);
}

#[test]
fn racing_threads_upload_once_per_device() {
    for _ in 0..20 {
        let (script, sevens, start) = (script(), Sevens::default(), Barrier::new(8));
        std::thread::scope(|scope| {
            for thread in 0..8 {
                let (stream, sevens, start) = (script.stream(thread % 2), &sevens, &start);
                scope.spawn(move || {
                    start.wait();
                    assert_eq!(
                        sevens.get(&stream).unwrap().to_vec(&stream).unwrap(),
                        [7; 4]
                    );
                });
            }
        });
        assert_eq!(sevens.n_uploads.into_inner(), 2);
    }
}

#[test]
fn a_failure_or_a_panic_keeps_nothing_and_is_retried() {
    let (script, sevens) = (script(), Sevens::default());
    let stream = script.stream(0);
    let failed = sevens.product.get(&stream, |stream| {
        filled(4, 1, stream);
        Err(Error::Overlap)
    });
    assert_eq!(failed.unwrap_err(), Error::Overlap);
    let panicking = || {
        sevens
            .product
            .get::<Error>(&stream, |_| panic!("no conditions"))
            .is_ok()
    };
    assert!(catch_unwind(AssertUnwindSafe(panicking)).is_err());
    script.fail("record_event", Some(LAUNCH_FAILED));
    assert!(sevens.get(&stream).is_err());
    assert_eq!(script.devices[0].memory_stats().live, 0);
    script.fail("record_event", None);
    sevens.check(&stream, 2);
}

#[test]
fn a_copy_that_failed_on_the_device_is_never_called_ready() {
    let (script, sevens) = (script(), Sevens::default());
    let stream = script.stream(0);
    sevens.get(&stream).unwrap();
    script.fail("event_is_complete", Some(LAUNCH_FAILED));
    for _ in 0..2 {
        assert!(matches!(
            sevens.get(&stream),
            Err(Error::Driver {
                code: LAUNCH_FAILED,
                ..
            })
        ));
    }
}

#[test]
fn a_product_may_be_dropped_while_streams_still_read_it() {
    let (script, sevens) = (script(), Sevens::default());
    let (uploader, user) = (script.stream(0), script.stream(0));
    sevens.check(&uploader, 1);
    let copy = copy_of(sevens.get(&user).unwrap(), &user);
    drop(sevens);
    let _successor = filled(4, 9, &uploader);
    script.run(&uploader);
    assert_eq!(copy.to_vec(&user).unwrap(), [7; 4]);
}
