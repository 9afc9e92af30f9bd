//! η–φ maps, one for each depth.

use std::collections::BTreeMap;

use hcal_conditions::ChannelId;

use crate::plot::{Fill, Marks, Plot, Tiles, span};

/// From this ring on, a tower is two sectors wide.
const FIRST_WIDE_RING: i32 = 21;
/// The share of the values at each end that the key leaves out, so that outliers do not hide the rest.
const TAIL: usize = 200;

/// The key is widened to reach `anchor`, if there is one.
pub(super) fn by_depth(
    title: String,
    caption: &str,
    anchor: Option<f64>,
    cells: impl IntoIterator<Item = (ChannelId, Fill)>,
) -> Plot {
    let (mut maps, mut values) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (id, fill) in cells {
        let (ieta, iphi) = (f64::from(id.ieta()), f64::from(id.iphi()));
        let height = if id.ieta().abs() < FIRST_WIDE_RING {
            1.0
        } else {
            2.0
        };
        let corners = [(ieta - 0.5, iphi - 0.5), (ieta + 0.5, iphi - 0.5 + height)];
        maps.entry(id.depth()).or_default().push((corners, fill));
        if let Fill::Value(value) = fill {
            values.push(value);
        }
    }
    values.sort_by(f64::total_cmp);
    let bulk = &values[values.len() / TAIL..values.len() - values.len() / TAIL];
    let shown = if bulk.first() == bulk.last() {
        &values
    } else {
        bulk
    };
    let named = |(depth, map)| (format!("depth {depth}"), map);
    Plot {
        title,
        labels: ["ieta", "iphi"],
        marks: Marks::Tiles(Tiles {
            maps: maps.into_iter().map(named).collect(),
            key: span(shown.iter().copied().chain(anchor), 0.0),
            caption: caption.to_owned(),
        }),
    }
}
