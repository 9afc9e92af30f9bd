//! `hepaccel strips`: packing, packed and stand-in conditions, and damaged raw data.

use std::fs;

use sistrip_clusters::{FrdReader, FrdWriter, RawEvent};
use test_support::{Backend, on_each_backend};

use crate::Shell;

on_each_backend!(
    conditions_in_every_form_agree,
    damage_is_listed_and_stops_nothing
);

fn simulated(backend: Backend) -> Shell {
    Shell {
        backend,
        ..Shell::simulating("strips")
    }
}

fn events(shell: &Shell, name: &str) -> Vec<RawEvent> {
    let file = fs::File::open(shell.path(name)).unwrap();
    FrdReader::new(file).map(Result::unwrap).collect()
}

#[test]
fn packing_the_ttbar_digis_gives_its_fragments() {
    let Some(shell) = Shell::with_data(Backend::Cpu, "sistrip") else {
        return;
    };
    shell.ok("strips pack data/ttbar_digis.csv.gz --cabling data/ttbar_cabling.csv.gz --event 27 -o out.raw");
    let (ours, theirs) = (
        events(&shell, "out.raw"),
        events(&shell, "data/ttbar_pu70.raw"),
    );
    assert_eq!((ours.len(), ours[0].id()), (1, theirs[0].id()));
    assert!(ours[0].fragments().eq(theirs[0].fragments()));
}

#[test]
fn unpacking_then_packing_gives_the_file_back() {
    let shell = simulated(Backend::Cpu);
    shell.ok("strips unpack events.raw --cabling cabling.csv -o unpacked.csv");
    shell.ok("strips pack unpacked.csv --cabling cabling.csv -o again.raw --plot digis.svg");
    assert!(
        fs::read(shell.path("again.raw")).unwrap() == fs::read(shell.path("events.raw")).unwrap()
    );
    assert!(shell.read("digis.svg").contains("amplitude, ADC counts"));

    shell.refuses(
        "strips pack unpacked.csv --cabling cabling.csv -o out.csv",
        "give -o FILE.raw",
    );
    shell.write("stray.csv", "det_id,strip,adc\n5,1,20\n");
    shell.refuses(
        "strips pack stray.csv --cabling cabling.csv -o out.raw",
        "line 2: module 5: strip 1 is on no cabled channel",
    );
    shell.write("late.csv", "event,det_id,strip,adc\n4294967296,5,1,20\n");
    shell.refuses(
        "strips pack late.csv --cabling cabling.csv -o out.raw",
        "up to 4294967295",
    );
}

fn conditions_in_every_form_agree(backend: Backend) {
    let shell = simulated(backend);
    let clusters = |flags| shell.ok(&format!("strips cluster {flags}"));
    let (_, said) = shell.ok("strips conditions conditions.csv -o tracker.strips");
    assert!(said.contains("1500 modules with 921600 strips"), "{said}");
    let (packed, _) =
        clusters("events.raw --cabling cabling.csv --conditions tracker.strips --plot out.svg");
    assert!(packed.lines().count() > 20_000);
    assert!(packed == clusters("events.raw --cabling cabling.csv --conditions conditions.csv").0);
    assert!(
        ["charge, ADC counts", "width, strips"]
            .iter()
            .all(|label| shell.read("out.svg").contains(label))
    );

    let (from_raw, said) = clusters("events.raw --cabling cabling.csv --noise 4 --gain 0.9");
    assert!(
        said.contains("every strip counts as good, with noise 4 and gain 0.9"),
        "{said}"
    );
    shell.ok("strips unpack events.raw --cabling cabling.csv -o unpacked.csv");
    assert!(from_raw != packed && from_raw == clusters("unpacked.csv --noise 4 --gain 0.9").0);
    // The second event brings a new module, and 9 is under twice the noise.
    shell.write(
        "few.csv",
        "event,det_id,strip,adc\n1,7,10,60\n1,7,11,9\n2,5,767,40\n2,7,0,30\n",
    );
    assert_eq!(
        clusters("few.csv --noise 5 --gain 2 --streams 1").0,
        "event,det_id,first_strip,size,charge,barycenter,adcs\n1,7,10,1,30,10.5,30\n2,5,767,1,20,767.5,20\n2,7,0,1,15,0.5,15\n"
    );
}

#[test]
fn unusable_conditions_and_inputs_are_refused() {
    let shell = Shell::new(Backend::Cpu);
    shell.write("digis.csv", "det_id,strip,adc\n7,10,60\n");
    shell.write("text.strips", "det_id,strip,noise,gain,bad\n");
    for (line, expected) in [
        (
            "cluster digis.csv",
            "needs --conditions, or for a first look --noise",
        ),
        ("cluster digis.csv --gain 1", "needs --conditions"),
        ("cluster digis.csv --noise -1", "noise is -1"),
        ("cluster digis.csv --noise 3 --gain 0", "gain is 0"),
        (
            "cluster digis.csv --noise 3 --conditions text.strips",
            "one or the other",
        ),
        (
            "cluster digis.csv --conditions text.strips",
            "text.strips: at byte 0",
        ),
        (
            "cluster digis.csv --noise 3 --dropped out.csv",
            "--dropped is for raw data",
        ),
        ("conditions digis.csv -o out.csv", "give -o FILE.strips"),
        ("conditions text.strips -o out.strips", "packed already"),
    ] {
        shell.refuses(&format!("strips {line}"), expected);
    }
    shell.write("empty.raw", "");
    shell.refuses(
        "strips cluster empty.raw digis.csv --noise 3",
        "must all be .raw files",
    );
}

fn damage_is_listed_and_stops_nothing(backend: Backend) {
    let shell = simulated(backend);
    let mut writer = FrdWriter::new(fs::File::create(shell.path("damaged.raw")).unwrap()).unwrap();
    let sound = events(&shell, "events.raw");
    let mut fragments: Vec<_> = sound[0]
        .fragments()
        .map(|(id, bytes)| (id, bytes.to_vec()))
        .collect();
    // An overflow bit in FED 50, a status bit of channel 11 in FED 51, and no FED 52.
    fragments[0].1[10] = 1;
    fragments[1].1[16] ^= 1;
    fragments.remove(2);
    writer
        .write(&RawEvent::from_fragments(sound[0].id(), fragments).unwrap())
        .unwrap();
    writer.write(&sound[1]).unwrap();
    writer.finish().unwrap();

    let first = sound[0].id().event;
    let expected = format!(
        "run,event,fed_id,fed_ch,reason\n1,{first},50,-1,overflow\n1,{first},51,11,bad_status\n1,{first},52,-1,missing\n"
    );
    for job in ["unpack", "cluster --noise 4"] {
        let run = |input| shell.ok(&format!("strips {job} {input} --cabling cabling.csv"));
        let (_, said) = run("damaged.raw --dropped dropped.csv");
        assert!(
            said.contains("1 dropped: bad channel status (FED 51 channel 11)"),
            "{said}"
        );
        assert_eq!(shell.read("dropped.csv"), expected);
        assert!(run("damaged.raw --skip 1").0 == run("events.raw --skip 1").0);
    }

    let mut file = fs::read(shell.path("events.raw")).unwrap();
    file[1000] ^= 1;
    shell.write("flipped.raw", file);
    shell.refuses("strips unpack flipped.raw", "--skip-damaged-events");
    let (rest, said) = shell.ok("strips unpack flipped.raw --skip-damaged-events");
    assert!(
        said.contains("1 dropped: event fails its CRC-32C (flipped.raw"),
        "{said}"
    );
    assert!(rest == shell.ok("strips unpack events.raw --skip 1").0);
}
