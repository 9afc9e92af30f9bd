//! Hits and seeds that stay on a GPU.

use gpu_core::{DeviceBuffer, Stream};
use itk_offload::{Backend, DeviceHits, Error, Hits, Seeds, TripletSeeder, simulate};

use crate::{assert_same, gbts, settings, simulated};

const BEAM: [f32; 2] = [0.05, -0.02];

/// Gives `check` a function that has each seeder run on resident hits, and on the CPU.
fn with_seeders(check: impl FnOnce(&mut dyn FnMut(&Hits) -> [[Result<Seeds, Error>; 2]; 2])) {
    let Some(device) = test_support::gpu() else {
        return;
    };
    let stream = &Stream::new(device).unwrap();
    let [mut gpu, mut cpu] = [Backend::Cuda(device.ordinal()), Backend::Cpu].map(|backend| {
        let triplets =
            TripletSeeder::new(&simulate::detector(), settings(|s| s.beam = BEAM), backend);
        let graph = gbts::settings(|s| (s.beam, s.add_triplets) = (BEAM, true));
        (triplets.unwrap(), gbts::seeder(&graph, backend))
    });
    check(&mut |hits| {
        let floats = |column| DeviceBuffer::from_slice(column, stream).unwrap();
        let id = DeviceBuffer::from_slice(hits.id, stream).unwrap();
        let layer = DeviceBuffer::from_slice(hits.layer, stream).unwrap();
        let ([x, y, z], width) = ([hits.x, hits.y, hits.z].map(floats), hits.width.map(floats));
        let mut resident = DeviceHits::new(&id, &x, &y, &z, &layer);
        resident.width = width.as_ref();
        assert!(matches!(cpu.0.run_on_device(&resident), Err(Error::NoGpu)));
        assert!(matches!(cpu.1.run_on_device(&resident), Err(Error::NoGpu)));
        let found = [
            gpu.0.run_on_device(&resident),
            gpu.1.run_on_device(&resident),
        ];
        let [triplets, graph] = found.map(|seeds| seeds?.download());
        [[triplets, cpu.0.run(hits)], [graph, cpu.1.run(hits)]]
    });
}

#[test]
fn cuda_gives_the_seeds_of_the_cpu() {
    with_seeders(|run| {
        for (turn, tracks) in [200, 0, 1, 101, 100, 150].into_iter().enumerate() {
            let mut event = simulated(tracks, 3, |_| {});
            match turn {
                4 => event.hit_id.reverse(),
                5 => event.layer.iter_mut().for_each(|layer| *layer = 80_000),
                _ => {}
            }
            let mut hits = event.hits();
            hits.width = hits.width.filter(|_| turn % 2 == 0);
            for [found, expected] in run(&hits).map(|pair| pair.map(Result::unwrap)) {
                assert_same(&found, &expected);
                assert_eq!(found.offsets, expected.offsets);
            }
        }
    });
}

#[test]
fn cuda_names_the_row_that_the_cpu_does() {
    let changes: [fn(&mut simulate::Event); 7] = [
        |event| event.x[40] = f32::NAN,
        |event| event.z[0] = -2e5,
        |event| event.width[41] = -1.0,
        |event| [event.x[42], event.y[42]] = BEAM,
        |event| event.layer[43] = 5,
        |event| event.hit_id[44] = event.hit_id[43],
        |event| event.z.truncate(45),
    ];
    with_seeders(|run| {
        for change in changes {
            let mut event = simulated(20, 3, |_| {});
            change(&mut event);
            for [found, expected] in run(&event.hits()).map(|pair| pair.map(Result::unwrap_err)) {
                assert_eq!(
                    (found.to_string(), found.row()),
                    (expected.to_string(), expected.row())
                );
            }
        }
    });
}
