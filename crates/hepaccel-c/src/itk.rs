//! The ITk work factory.

use std::ffi::c_char;

use itk_offload::{
    ConnectionTable, DetectorModel, Hits, JobCode, Layer, LayerKind, OffloadBuffer, Seeds,
    WorkFactory,
};

use crate::arguments::{self, backend, text};
use crate::columns::{Column, Inputs};
use crate::results::Results;
use crate::status::{Result, Status, free, given, guard, invalid, make};

/// The id of the ITk factory, as in ATLAS's trigger.
pub const HEPACCEL_ITK_FACTORY: u32 = 0x1020_0000;
/// The job that stores a detector model. It makes no work item.
pub const HEPACCEL_SIL_LAYERS_EXPORT: u32 = 10020;
/// The job that finds triplet seeds, with explicit copies.
pub const HEPACCEL_FIND_SEEDS: u32 = 14000;
/// The job that finds the same seeds through managed memory.
pub const HEPACCEL_MAKE_SEEDS: u32 = 14001;
/// The job that finds graph-based seeds.
pub const HEPACCEL_RUN_GBTS: u32 = 16000;

/// Turns job codes and buffers into work items. Any number of threads may use it at once.
pub struct Factory {
    inner: WorkFactory,
    codes: Vec<u32>,
}

/// The input of a job. It owns a copy of its data, and threads may share it.
pub struct Buffer(OffloadBuffer);

/// A job that is ready to run, once.
pub struct Work {
    id: u64,
    item: Option<itk_offload::Work>,
}

/// Makes and configures the factory of that id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hepaccel_factory_new(
    id: u32,
    device: *const c_char,
    factory: Option<&mut *mut Factory>,
) -> Status {
    make(factory, || {
        let mut inner = WorkFactory::new();
        if id != inner.id() {
            return Err(invalid(format!(
                "there is no factory {id:#x}, only {:#x}",
                inner.id()
            )));
        }
        // SAFETY: the header's rules.
        inner.configure(unsafe { backend(device) }?)?;
        let codes = inner
            .provided_algorithms()
            .iter()
            .map(|code| code.0)
            .collect();
        Ok(Factory { inner, codes })
    })
}

/// The job code at a position from 0 among those that the factory serves, or 0 past the last.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_factory_algorithm(factory: Option<&Factory>, position: usize) -> u32 {
    factory
        .and_then(|factory| factory.codes.get(position).copied())
        .unwrap_or(0)
}

/// Takes a job. `work` becomes NULL for one that leaves nothing to run.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_factory_create_work(
    factory: Option<&Factory>,
    code: u32,
    buffer: Option<&Buffer>,
    work: Option<&mut *mut Work>,
) -> Status {
    guard(|| {
        let work = given(work, "the place for the work")?;
        *work = std::ptr::null_mut();
        let created = given(factory, "factory")?
            .inner
            .create_work(JobCode(code), &given(buffer, "buffer")?.0)?;
        if let Some(item) = created.into_work() {
            *work = Box::into_raw(Box::new(Work {
                id: item.id(),
                item: Some(item),
            }));
        }
        Ok(())
    })
}

/// Frees it. Its work items can still run.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_factory_free(factory: Option<Box<Factory>>) {
    free(factory);
}

fn model_of(layers: Inputs) -> Result<DetectorModel> {
    let (id, is_endcap) = (
        layers.required::<u32>("layer")?,
        layers.required::<u8>("is_endcap")?,
    );
    let [reference, min, max] = ["ref", "min", "max"].map(|name| layers.required::<f32>(name));
    let (reference, min, max, is_middle) = (reference?, min?, max?, layers.flags("is_middle")?);
    layers.finish()?;
    let is_middle = is_middle.unwrap_or_else(|| vec![true; id.len()]);
    if [
        is_endcap.len(),
        reference.len(),
        min.len(),
        max.len(),
        is_middle.len(),
    ] != [id.len(); 5]
    {
        return Err(invalid("the layers' columns differ in length"));
    }
    let layer = |row: usize| {
        let kind = if is_endcap[row] == 0 {
            LayerKind::Barrel
        } else {
            LayerKind::Endcap
        };
        let mut layer = Layer::new(id[row], kind, reference[row], min[row], max[row]);
        layer.is_middle = is_middle[row];
        layer
    };
    Ok(DetectorModel::new((0..id.len()).map(layer).collect())?)
}

fn hits_of(inputs: Inputs<'_>) -> Result<Hits<'_>> {
    let mut hits = Hits::new(
        inputs.required("hit_id")?,
        inputs.required("x")?,
        inputs.required("y")?,
        inputs.required("z")?,
        inputs.required("layer")?,
    );
    hits.width = inputs.optional("width")?;
    inputs.finish().map(|()| hits)
}

/// A detector model, for `HEPACCEL_SIL_LAYERS_EXPORT`.
///
/// In: `layer` U32, `is_endcap` U8, and `ref`, `min`, `max` F32 in mm: a barrel's radius and its ends
/// in z, or a disc's z and its ends in radius. Optionally `is_middle` U8.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hepaccel_buffer_layers(
    layers: *const Column,
    n_columns: usize,
    buffer: Option<&mut *mut Buffer>,
) -> Status {
    make(buffer, || {
        // SAFETY: the header's rules.
        let model = model_of(unsafe { Inputs::new(layers, n_columns) }?)?;
        Ok(Buffer(OffloadBuffer::detector_model(model)))
    })
}

/// An event, for `HEPACCEL_FIND_SEEDS` or `HEPACCEL_MAKE_SEEDS`.
///
/// In: `hit_id` U64, `x`, `y`, `z` F32 in mm, `layer` U32, and optionally `width` F32 in mm.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hepaccel_buffer_triplets(
    hits: *const Column,
    n_columns: usize,
    settings: *const c_char,
    buffer: Option<&mut *mut Buffer>,
) -> Status {
    make(buffer, || {
        // SAFETY: the header's rules.
        let (hits, settings) = unsafe {
            (
                Inputs::new(hits, n_columns)?,
                arguments::settings(settings)?,
            )
        };
        Ok(Buffer(OffloadBuffer::triplet_job(
            &hits_of(hits)?,
            settings,
        )?))
    })
}

/// An event with its detector, for `HEPACCEL_RUN_GBTS`. `connections` is the text of a connection table.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hepaccel_buffer_gbts(
    hits: *const Column,
    n_hit_columns: usize,
    layers: *const Column,
    n_layer_columns: usize,
    connections: *const c_char,
    settings: *const c_char,
    buffer: Option<&mut *mut Buffer>,
) -> Status {
    make(buffer, || {
        // SAFETY: the header's rules.
        let (hits, layers, connections, settings) = unsafe {
            (
                Inputs::new(hits, n_hit_columns)?,
                Inputs::new(layers, n_layer_columns)?,
                text(connections, "connections")?,
                arguments::settings(settings)?,
            )
        };
        let table = ConnectionTable::parse(given(connections, "connections")?)?;
        Ok(Buffer(OffloadBuffer::gbts_job(
            &hits_of(hits)?,
            &model_of(layers)?,
            &table,
            settings,
        )?))
    })
}

/// Frees it. Work items keep what they need.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_buffer_free(buffer: Option<Box<Buffer>>) {
    free(buffer);
}

/// The item's id: 0, 100, 200 and so on within a factory.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_work_id(work: Option<&Work>) -> u64 {
    work.map_or(0, |work| work.id)
}

/// Runs the item, and waits for it. Items may run on many threads at once.
///
/// Out: `hit_ids` U64, inside out, and `offsets` U32, where each seed begins in them and the last ends.
/// For each seed: `quality`, `pt` in GeV, `eta`, `phi`, and `z0` and `d0` in mm, all F32.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_work_run(
    work: Option<&mut Work>,
    results: Option<&mut *mut Results>,
) -> Status {
    make(results, || {
        let item = given(work, "work")?.item.take();
        let output = item
            .ok_or_else(|| invalid("this work item has already run"))?
            .run()?;
        Ok(results_of(output.seeds()?.clone()))
    })
}

fn results_of(seeds: Seeds) -> Results {
    let mut results = Results::default();
    results.warn_of(
        seeds.counters.wide_hits,
        "end-cap hits were not used: their clusters are too wide",
    );
    results.warn_of(
        seeds.counters.unconnected_hits,
        "hits were not used: no connection names their layers",
    );
    results
        .add(c"offsets", seeds.offsets)
        .add(c"hit_ids", seeds.hit_ids)
        .add(c"quality", seeds.quality)
        .add(c"pt", seeds.pt)
        .add(c"eta", seeds.eta)
        .add(c"phi", seeds.phi)
        .add(c"z0", seeds.z0)
        .add(c"d0", seeds.d0);
    results
}

/// Frees it.
#[unsafe(no_mangle)]
pub extern "C" fn hepaccel_work_free(work: Option<Box<Work>>) {
    free(work);
}
