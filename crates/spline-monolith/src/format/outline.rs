//! How the packed file stores all of a monolith but its responses.
//!
//! These records are version 1 of the format, and never change. They are apart from the public
//! types so that those can gain fields without stranding the files that users have.

use std::io;

use bincode::config::{self, Config};
use serde::{Deserialize, Serialize};

use crate::builder::check_knots;
use crate::dial::{Dial, check_dials};
use crate::error::{Error, Result, check_limit};
use crate::limits::MAX_EVENTS;
use crate::monolith::{LeftOut, Outline};
use crate::tile::Axes;

#[derive(Serialize, Deserialize)]
struct StoredOutline {
    n_events: usize,
    dials: Vec<StoredDial>,
    single_points: u64,
    flat_responses: u64,
    further_graphs: u64,
    unread_branches: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredDial {
    name: String,
    spline_name: String,
    interpolation: String,
    caps: Option<[f64; 2]>,
    centre: Option<f64>,
    knots: Vec<f64>,
}

fn encoding() -> impl Config {
    config::standard().with_limit::<{ 1 << 30 }>()
}

pub(super) fn encode(outline: &Outline) -> io::Result<Vec<u8>> {
    let Axes { dials, knots } = &outline.axes;
    let dials = dials.iter().zip(knots).map(|(dial, knots)| StoredDial {
        name: dial.name.clone(),
        spline_name: dial.spline_name.clone(),
        interpolation: dial.interpolation.to_string(),
        caps: dial.caps,
        centre: dial.centre,
        knots: knots.clone(),
    });
    let stored = StoredOutline {
        n_events: outline.n_events,
        dials: dials.collect(),
        single_points: outline.left_out.single_points,
        flat_responses: outline.left_out.flat_responses,
        further_graphs: outline.left_out.further_graphs,
        unread_branches: outline.left_out.branches.clone(),
    };
    bincode::serde::encode_to_vec(stored, encoding()).map_err(io::Error::other)
}

/// Accepts only what a [`Builder`](crate::Builder) would.
pub(super) fn decode(bytes: &[u8]) -> Result<Outline> {
    let (stored, _): (StoredOutline, _) = bincode::serde::decode_from_slice(bytes, encoding())
        .map_err(|error| Error::Format(error.to_string()))?;
    check_limit("events", MAX_EVENTS, stored.n_events)?;
    let (mut dials, mut knots) = (Vec::new(), Vec::new());
    for dial in stored.dials {
        let interpolation = dial.interpolation.parse()?;
        if !dial.knots.is_empty() {
            check_knots(&dial.knots, interpolation)
                .map_err(|cause| Error::dial(&dial.name, cause))?;
        }
        knots.push(dial.knots);
        dials.push(Dial {
            name: dial.name,
            spline_name: dial.spline_name,
            interpolation,
            caps: dial.caps,
            centre: dial.centre,
        });
    }
    check_dials(&dials)?;
    Ok(Outline {
        n_events: stored.n_events,
        axes: Axes { dials, knots },
        left_out: LeftOut {
            single_points: stored.single_points,
            flat_responses: stored.flat_responses,
            further_graphs: stored.further_graphs,
            branches: stored.unread_branches,
        },
    })
}
