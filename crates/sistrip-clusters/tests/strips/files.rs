//! FRD files.

use std::io::Cursor;

use sistrip_clusters::simulate::Simulation;
use sistrip_clusters::{Error, EventId, FrdReader, FrdWriter, RawEvent, Result};

pub fn events() -> Vec<RawEvent> {
    let simulator = Simulation::new(5, 1).unwrap();
    (1..4)
        .map(|number| simulator.event(number).unwrap().raw)
        .collect()
}

pub fn write(events: &[RawEvent]) -> Vec<u8> {
    let mut writer = FrdWriter::new(Cursor::new(Vec::new())).unwrap();
    events.iter().for_each(|event| writer.write(event).unwrap());
    writer.finish().unwrap().into_inner()
}

fn contents(events: &[RawEvent]) -> Vec<(EventId, Vec<u8>)> {
    events
        .iter()
        .map(|event| (event.id(), event.payload().to_vec()))
        .collect()
}

fn read(bytes: &[u8]) -> Result<Vec<(EventId, Vec<u8>)>> {
    FrdReader::new(bytes)
        .collect::<Result<Vec<_>>>()
        .map(|events| contents(&events))
}

#[test]
fn events_survive_every_header_form() {
    let (file, expected) = (write(&events()), contents(&events()));
    assert_eq!(file[..16], *b"RAW_0002\x20\0\0\0\x03\0\0\0");
    assert_eq!(file[24..32], (file.len() as u64).to_le_bytes());
    assert_eq!(read(&file).unwrap(), expected);
    assert_eq!(read(&file[32..]).unwrap(), expected);
    let size = (file.len() as u64 - 8).to_le_bytes();
    let mut older = [
        b"RAW_0001\x18\0\x03\0\x01\0\0\0".as_slice(),
        &size,
        &file[32..],
    ]
    .concat();
    older[24] = 5;
    assert_eq!(read(&older).unwrap(), expected);
}

#[test]
fn empty_files_have_no_events() {
    assert_eq!(read(&[]).unwrap(), []);
    assert_eq!(read(&write(&[])).unwrap(), []);
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let file = write(&events());
    for len in 1..file.len() {
        assert!(
            matches!(read(&file[..len]), Err(Error::Format { .. })),
            "cut at {len}"
        );
    }
}

#[test]
fn errors_name_the_place_and_the_cause() {
    let file = write(&events());
    let message = |at: usize, bytes: &[u8]| {
        let mut file = file.clone();
        file[at..][..bytes.len()].copy_from_slice(bytes);
        read(&file).unwrap_err().to_string()
    };
    for (message, expected) in [
        (
            message(0, b"det_id,strip,adc\n1,2,3\n1"),
            "at byte 0: \"det_id,strip,adc\\n1,2,3\\n1\" is not an FRD",
        ),
        (
            message(4, b"0003"),
            "at byte 0: FRD file version \"0003\" is not supported",
        ),
        (
            message(8, &[8]),
            "at byte 0: the file header claims 8 bytes",
        ),
        (
            message(32, &[3]),
            "at byte 32: FRD event version 3 is not supported",
        ),
        (
            message(48, &[0xF8; 4]),
            "at byte 32: event 1 claims 4177066232 bytes, more than the limit",
        ),
        (
            message(48, &[1, 0, 0, 0]),
            "at byte 32: event 1 claims 1 bytes, which is not whole",
        ),
        (
            message(100, b"junk"),
            "at byte 32: event 1 is damaged: its CRC-32C",
        ),
    ] {
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn reading_goes_on_after_a_damaged_event() {
    let mut file = write(&events());
    file[100] ^= 1;
    let mut reader = FrdReader::new(&file[..]);
    assert!(matches!(
        reader.next(),
        Some(Err(Error::DamagedEvent { event: 1, .. }))
    ));
    let rest: Vec<_> = reader.map(Result::unwrap).collect();
    assert_eq!(contents(&rest), contents(&events()[1..]));
}
