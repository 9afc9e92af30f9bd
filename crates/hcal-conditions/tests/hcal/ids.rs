//! Raw ids and dense indices.

use std::collections::HashSet;

use hcal_conditions::Subdetector::{Barrel, Endcap, Forward, Outer};
use hcal_conditions::{ChannelId, Era, Kind, Unit};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::assert_refused;
use crate::detector::old_raw_id;

#[test]
fn both_layouts_name_one_channel() {
    let id = ChannelId::new(Barrel, -1, 1, 1).unwrap();
    assert_eq!(ChannelId::from_raw(0x4200_4081).unwrap(), id);
    assert_eq!(ChannelId::from_raw(0x4310_0401).unwrap(), id);
    assert_eq!(
        (id.raw(), id.to_string().as_str()),
        (0x4310_0401, "HB(-1,1,1)")
    );
    assert_eq!(
        ChannelId::from_raw(0x4740_3C01).unwrap(),
        ChannelId::new(Outer, -15, 1, 4).unwrap()
    );
}

#[test]
fn what_does_not_fit_an_id_is_refused() {
    for (ieta, iphi, depth) in [
        (0, 1, 1),
        (512, 1, 1),
        (i32::MIN, 1, 1),
        (1, 0, 1),
        (1, 1024, 1),
        (1, 1, 0),
        (1, 1, 16),
    ] {
        assert_refused(
            ChannelId::new(Barrel, ieta, iphi, depth),
            &[&format!("HB({ieta},{iphi},{depth})")],
        );
    }
    // No channel, ECAL, a trigger tower, a calibration channel, no subdetector, an unused bit set.
    for raw in [
        0,
        0x3310_0401,
        0x4B10_0401,
        0x4F10_0401,
        0x4110_0401,
        0x4208_4081,
    ] {
        assert_refused(ChannelId::from_raw(raw), &[&format!("{raw:#010X}")]);
    }
}

#[test]
fn run3_indices_run_outward_then_inward() {
    let index = |subdetector, ieta, iphi, depth| {
        Era::Run3.dense_index(ChannelId::new(subdetector, ieta, iphi, depth).unwrap())
    };
    assert_eq!(index(Barrel, 1, 1, 1), Some(0));
    assert_eq!(index(Barrel, -16, 1, 1), Some(4608));
    assert_eq!(index(Barrel, -1, 1, 1), Some(8928));
    assert_eq!(index(Endcap, 21, 43, 6), Some(12035));
    // An unchecked formula gives the first two the slots of HB(1,2,1) and HB(-16,1,1).
    for (subdetector, ieta, iphi, depth) in [
        (Barrel, 1, 1, 5),
        (Barrel, 17, 1, 1),
        (Endcap, 21, 2, 1),
        (Endcap, 17, 1, 1),
        (Forward, 29, 1, 1),
    ] {
        assert_eq!(index(subdetector, ieta, iphi, depth), None);
    }
}

#[test]
fn each_channel_has_its_own_slot_and_the_barrel_comes_first() {
    for (era, n_barrel, n_endcap, barrel_slots, slots) in [
        (Era::Run1, 2592, 2592, 2592, 5184),
        (Era::Run3, 9072, 6768, 9216, 23_328),
    ] {
        let (barrel, endcap) = era.channels().split_at(n_barrel);
        assert_eq!((endcap.len(), era.slots()), (n_endcap, slots));
        assert!(
            barrel
                .iter()
                .all(|(index, id)| id.subdetector() == Barrel && *index < barrel_slots)
        );
        assert!(
            endcap
                .iter()
                .all(|(index, id)| id.subdetector() == Endcap
                    && (barrel_slots..slots).contains(index))
        );
        let distinct: HashSet<_> = era.channels().iter().map(|&(index, _)| index).collect();
        assert_eq!(distinct.len(), n_barrel + n_endcap);
    }
}

#[test]
fn names_parse_as_people_write_them() {
    for name in ["lut-corrs", "LUTCorrs", "lut_corrs"] {
        assert_eq!(name.parse::<Kind>().unwrap(), Kind::LutCorrs);
    }
    assert_eq!("Run 3".parse::<Era>().unwrap(), Era::Run3);
    assert_eq!("FC".parse::<Unit>().unwrap(), Unit::Fc);
    assert_refused("run2".parse::<Era>(), &["\"run2\"", "run1, run3"]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4096,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn decoding_loses_no_bit(raw in 0x4000_0000..0x4A00_0000_u32) {
        if let Ok(id) = ChannelId::from_raw(raw) {
            prop_assert_eq!(raw, if raw >> 24 & 1 == 1 { id.raw() } else { old_raw_id(id) });
        }
    }
}
