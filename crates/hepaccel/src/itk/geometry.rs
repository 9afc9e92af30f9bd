//! Layers and connections, to and from their files.

use std::path::Path;

use hep_tables::{EventId, Schema, Values};
use itk_offload::{ConnectionTable, DetectorModel};

use crate::columns::{Table, table};
use crate::frame::Run;
use crate::{Error, Result};

pub(super) fn read_layers(run: &Run, path: &Path) -> Result<DetectorModel> {
    let schema = Schema::new(["layer", "type", "ref", "min", "max"]).optional(["middle"]);
    let rows = run.read_table(path, &schema)?;
    let blame =
        |cause: itk_offload::Error| Error::in_rows(&rows, cause.row(), EventId::default(), cause);
    let ids = rows.column("layer")?;
    let model = DetectorModel::from_columns(
        &ids,
        &rows.column::<String>("type")?,
        &rows.column("ref")?,
        &rows.column("min")?,
        &rows.column("max")?,
    );
    let mut layers = model.map_err(blame)?.layers().to_vec();
    for (id, is_middle) in ids
        .iter()
        .zip(rows.optional::<u8>("middle")?.unwrap_or_default())
    {
        let at = layers.partition_point(|layer| layer.id < *id);
        layers[at].is_middle = is_middle != 0;
    }
    DetectorModel::new(layers).map_err(blame)
}

pub(crate) fn layer_table(model: &DetectorModel) -> Table {
    let layers = || model.layers().iter();
    table! {
        "layer": layers().map(|layer| layer.id).collect::<Values>(),
        "type": layers().map(|layer| layer.kind.name()).collect::<Vec<_>>(),
        "ref": layers().map(|layer| layer.reference).collect::<Values>(),
        "min": layers().map(|layer| layer.min).collect::<Values>(),
        "max": layers().map(|layer| layer.max).collect::<Values>(),
    }
}

pub(super) fn read_connections(run: &Run, path: &Path) -> Result<ConnectionTable> {
    let bytes = run.read_bytes(path)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    ConnectionTable::parse(&text).map_err(|cause| Error::in_file(path, cause))
}
