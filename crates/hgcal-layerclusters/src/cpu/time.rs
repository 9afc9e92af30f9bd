//! Each cluster's time: the weighted mean in and around the densest window of its hits' times.

use rayon::prelude::*;

use crate::{Hits, Members, NO_TIME, Settings, Times};

/// The width of the window.
pub(crate) const WINDOW_NS: f32 = 0.21;
/// How much wider the first window may be.
pub(crate) const TOLERANCE_NS: f32 = 0.05;

/// `None` if the hits have no times.
pub(super) fn estimate_all(hits: &Hits, members: &Members, settings: &Settings) -> Option<Times> {
    let (times, errors) = hits.time.zip(hits.time_error)?;
    let of_cluster = |timed: &mut Vec<(f32, f32)>, rows: &[u32]| {
        let rows = rows.iter().map(|&row| row as usize);
        timed.clear();
        // Adding 0 makes the two zeros one, and the sort keeps equal times in the order of ids.
        timed.extend(
            rows.filter(|&row| errors[row] > 0.0 && !hits.is_tile(row))
                .map(|row| (times[row] + 0.0, errors[row])),
        );
        if timed.len() < settings.min_timed_hits as usize {
            return NO_TIME;
        }
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        estimate(timed, settings.strict_time_window)
    };
    let (time, time_error) = members.par_iter().map_init(Vec::new, of_cluster).unzip();
    Some(Times { time, time_error })
}

/// From (time, error) pairs in rising time.
fn estimate(timed: &[(f32, f32)], is_strict: bool) -> (f32, f32) {
    let (mut most, mut low, mut high, mut tolerance) = (0, 0.0, 0.0, TOLERANCE_NS);
    for (first, &(start, _)) in timed.iter().enumerate() {
        // Only hits beyond the best count so far can make this window a better one.
        let beyond = timed.get(first + most..).unwrap_or_default();
        let more = beyond
            .iter()
            .take_while(|(time, _)| time - start <= WINDOW_NS + tolerance)
            .count();
        if more > 0 {
            most += more;
            (low, high) = (start, timed[first + most - 1].0);
            tolerance = tolerance.min((WINDOW_NS - (high - low)).abs());
        }
    }

    let half = (high - low) / 2.0;
    // A window of one hit among several is no better than any other.
    let keeps_window = !is_strict && most >= timed.len().min(2);
    let (mut weights, mut moment) = (0.0, 0.0);
    for &(time, error) in timed {
        if (low - half < time && time < high + half)
            || (keeps_window && (low..=high).contains(&time))
        {
            let weight = 1.0 / (f64::from(error) * f64::from(error));
            weights += weight;
            moment += weight * f64::from(time);
        }
    }
    if weights > 0.0 {
        ((moment / weights) as f32, (1.0 / weights.sqrt()) as f32)
    } else {
        NO_TIME
    }
}
