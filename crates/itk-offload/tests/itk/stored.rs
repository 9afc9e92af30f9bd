//! Offload buffers that are saved and replayed.

use itk_offload::simulate::{self, Event};
use itk_offload::{Backend, BufferKind, OffloadBuffer, WorkFactory};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use test_support::mutation_rounds;

use crate::connections::mutate;
use crate::{gbts, settings, simulated};

test_support::on_each_backend!(saved_inputs_give_the_same_outputs);

/// Written by version 1: a model, then a job of each kind for one straight track, each with its output.
const VERSION_1: [&[u8]; 7] = [
    include_bytes!("buffers/model.bin"),
    include_bytes!("buffers/triplet-job.bin"),
    include_bytes!("buffers/triplet-seeds.bin"),
    include_bytes!("buffers/gbts-job.bin"),
    include_bytes!("buffers/gbts-seeds.bin"),
    include_bytes!("buffers/graph-job.bin"),
    include_bytes!("buffers/graph.bin"),
];

fn inputs(event: &Event) -> [OffloadBuffer; 4] {
    let (model, table, hits) = (simulate::detector(), simulate::connections(), event.hits());
    let graph = gbts::settings(|s| (s.beam, s.add_triplets) = ([0.1, -0.03], true));
    [
        OffloadBuffer::detector_model(model.clone()),
        OffloadBuffer::triplet_job(&hits, settings(|s| s.beam = graph.beam)).unwrap(),
        OffloadBuffer::gbts_job(&hits, &model, &table, graph.clone()).unwrap(),
        OffloadBuffer::graph_job(&hits, &model, &table, graph).unwrap(),
    ]
}

fn replay(inputs: impl IntoIterator<Item = OffloadBuffer>, backend: Backend) -> Vec<OffloadBuffer> {
    let mut factory = WorkFactory::new();
    factory.configure(backend).unwrap();
    let outputs = inputs
        .into_iter()
        .map(|input| factory.replay(&input).unwrap());
    outputs.flatten().collect()
}

fn load(bytes: &[u8]) -> OffloadBuffer {
    OffloadBuffer::from_bytes(bytes).unwrap()
}

fn saved_inputs_give_the_same_outputs(backend: Backend) {
    let inputs = inputs(&simulated(200, 1, |_| {}));
    let loaded = inputs.each_ref().map(|input| load(&input.to_bytes()));
    let (outputs, expected) = (replay(loaded, backend), replay(inputs, Backend::Cpu));
    let kinds: Vec<_> = outputs.iter().map(OffloadBuffer::kind).collect();
    assert_eq!(
        kinds,
        [BufferKind::Seeds, BufferKind::Seeds, BufferKind::Graph]
    );
    for (output, expected) in outputs.iter().zip(&expected) {
        let bytes = output.to_bytes();
        assert!(bytes.len() > 1000 && bytes == expected.to_bytes());
        assert!(load(&bytes).to_bytes() == bytes);
    }
}

#[test]
fn the_buffers_of_version_1_still_replay() {
    let [
        model,
        triplet_job,
        triplets,
        gbts_job,
        seeds,
        graph_job,
        graph,
    ] = VERSION_1.map(load);
    let outputs = replay([model, triplet_job, gbts_job, graph_job], Backend::Cpu);
    assert_eq!(seeds.seeds().unwrap().hit_ids, [1, 2, 3, 4]);
    assert_eq!(outputs[0].seeds().unwrap(), triplets.seeds().unwrap());
    assert_eq!(outputs[1].seeds().unwrap(), seeds.seeds().unwrap());
    assert_eq!(outputs[2].graph().unwrap(), graph.graph().unwrap());
}

/// Makes the header's length and the checksum right again.
fn resealed(mut bytes: Vec<u8>) -> Vec<u8> {
    if let Some(length) = bytes.len().checked_sub(28) {
        bytes[16..24].copy_from_slice(&(length as u64).to_le_bytes());
        let (body, checksum) = bytes.split_at_mut(24 + length);
        checksum.copy_from_slice(&crc32fast::hash(body).to_le_bytes());
    }
    bytes
}

#[test]
fn each_kind_of_damage_is_named() {
    let good = VERSION_1[4];
    let with = |at: usize, byte| [&good[..at], &[byte], &good[at + 1..]].concat();
    for (bytes, expected) in [
        (b"hit_id,x,y,z".to_vec(), "does not begin with"),
        (good[..20].to_vec(), "within its header"),
        (good[..60].to_vec(), "but has 32"),
        ([good, &[0]].concat(), "should have"),
        (with(8, 2), "it has version 2"),
        (with(40, 9), "checksum"),
        (resealed(with(12, 9)), "kind 9 is unknown"),
        (resealed(with(12, 0)), "its record is"),
        (resealed(with(31, 0x7f)), "malformed"),
        (resealed(with(36, 9)), "columns do not fit"),
    ] {
        let error = OffloadBuffer::from_bytes(&bytes).unwrap_err().to_string();
        assert!(error.contains(expected), "{expected}: {error}");
    }
}

#[test]
fn mutations_behind_the_checksum_give_a_result_or_an_error() {
    let mut random = ChaCha8Rng::seed_from_u64(test_support::mutation_seed(1));
    let factory = crate::factory::factory(simulate::detector(), Backend::Cpu);
    let mut loaded = 0;
    for original in VERSION_1.iter().cycle().take(mutation_rounds(3000)) {
        let Ok(buffer) = OffloadBuffer::from_bytes(&resealed(mutate(original, &mut random))) else {
            continue;
        };
        loaded += 1;
        let output = factory.replay(&buffer).ok().flatten().unwrap_or(buffer);
        if let Ok(seeds) = output.seeds() {
            assert_eq!(seeds.iter().flatten().count(), seeds.hit_ids.len());
        }
    }
    assert!(loaded > 0);
}
