//! The output columns.

use gpu_core::math::{asinh, atan2};
use hep_tables::Values;
use hgcal_layerclusters::{Clusters, Labels};

use super::Cluster;
use crate::columns::{Table, table};

/// `detid` is the hits' own column.
pub(super) fn of_clusters(job: &Cluster, clusters: Clusters, detid: Option<&[u32]>) -> Table {
    let angles = job.report_angles.then(|| {
        let places = || clusters.x.iter().zip(&clusters.y).zip(&clusters.z);
        table! {
            "eta": places().map(|((x, y), z)| asinh(z / (x * x + y * y).sqrt())).collect::<Values>(),
            "phi": places().map(|((&x, &y), _)| atan2(y, x)).collect::<Values>(),
        }
    });
    let mut columns = table! {
        "cluster": clusters.label,
        "layer": clusters.layer,
        "seed_detid": clusters.seed_detid,
        "cells": clusters.cells,
        "energy": clusters.energy,
        "x": clusters.x,
        "y": clusters.y,
        "z": clusters.z,
    };
    if let Some(times) = clusters.times {
        columns.extend(table! { "time": times.time, "time_error": times.time_error });
    }
    columns.extend(angles.into_iter().flatten());
    if job.settings.report_members {
        let members = clusters.members.unwrap_or_default();
        let id = |&row: &u32| detid.map_or(row, |ids| ids[row as usize]);
        let lists = members.iter().map(|rows| rows.iter().map(id));
        columns.extend(table! { "members": Values::lists(lists) });
    }
    if job.settings.report_sums {
        let sums = clusters.sums.unwrap_or_default();
        columns.extend(table! {
            "leading_hit": sums.leading_hit,
            "weight": sums.weight,
            "weighted_x": sums.weighted_x,
            "weighted_y": sums.weighted_y,
        });
    }
    columns
}

pub(super) fn of_labels(job: &Cluster, labels: Labels) -> Table {
    let mut columns =
        table! { "rho": labels.rho, "cluster": labels.cluster, "is_seed": labels.is_seed };
    if job.settings.report_links {
        let links = labels.links.unwrap_or_default();
        columns.extend(table! { "nearest_higher": links.nearest_higher, "delta": links.delta });
    }
    columns
}
