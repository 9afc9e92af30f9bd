//! Triplet seeding by brute force, in double precision and in MeV, with none of the crate's code.
//!
//! Where the crate inverts hits about the middle one, this takes the circle through three points.

use std::f64::consts::{PI, TAU};

use itk_offload::{Backend, DetectorModel, Hits, Layer, LayerKind, Seeds, TripletSettings};

use crate::seeds_of;

struct Point {
    id: u64,
    x: f64,
    y: f64,
    z: f64,
    r: f64,
    phi: f64,
    slice: u32,
    width: Option<f64>,
    layer: Layer,
}

#[derive(Debug)]
struct Triplet {
    ids: [u64; 3],
    d0: f64,
    pt: f64,
    in_barrels: bool,
}

impl Point {
    fn in_barrel(&self) -> bool {
        self.layer.kind == LayerKind::Barrel
    }

    /// The variances of r and of z.
    fn variances(&self) -> (f64, f64) {
        if self.in_barrel() {
            (1e-4, 4e-4)
        } else {
            (4e-4, 1e-4)
        }
    }

    fn distance(&self, other: &Self) -> f64 {
        (self.x - other.x).hypot(self.y - other.y)
    }

    fn shares_layer(&self, other: &Self) -> bool {
        let apart = if self.in_barrel() {
            self.r - other.r
        } else {
            self.z - other.z
        };
        self.in_barrel() == other.in_barrel() && apart.abs() < 20.0
    }
}

fn pt_per_radius(settings: &TripletSettings) -> f64 {
    0.29997 * f64::from(settings.b_field)
}

fn is_doublet(m: &Point, s: &Point, settings: &TripletSettings) -> bool {
    let slices = settings.phi_slices;
    if s.layer.id == m.layer.id || (s.slice + slices + 1 - m.slice) % slices > 2 {
        return false;
    }
    let (z_min, z_max) = (f64::from(settings.z_min), f64::from(settings.z_max));
    let (dr, dz) = (s.r - m.r, s.z - m.z);
    if !(z_min..=z_max).contains(&(s.z - s.r * dz / dr)) {
        return false;
    }
    let (tau, length) = ((dz / dr).abs(), dr.hypot(dz));
    let eta = tau.asinh();
    let ceiling = if eta < 3.5 {
        177.363 + 88.1729 * eta.powi(2) + 9.38522907 * eta.powi(4)
    } else {
        3324.61538 - 129.67033 * eta.powi(2) + 1.7582417 * eta.powi(4)
    };
    let reference = f64::from(s.layer.reference);
    let (layer_r, layer_z) = if s.in_barrel() {
        (reference, s.z)
    } else {
        (s.r, reference)
    };
    let projected = m.z - m.r * (layer_z - m.z) / (layer_r - m.r);
    let fits_width = match m.width {
        Some(w) if s.in_barrel() && m.in_barrel() => {
            (6.7 * (w - 0.2)..=1.6 + 0.15 / (w + 0.2) + 6.1 * (w - 0.2)).contains(&tau)
        }
        Some(_) if s.in_barrel() => tau <= 100.0,
        _ => true,
    };
    let bend = pt_per_radius(settings) / 2.0 / (1e3 * f64::from(settings.pt_min));
    (!s.in_barrel() || (reference - m.r).abs() <= settings.doublet_dr_max.into())
        && (z_min - 3.0..=z_max + 3.0).contains(&projected)
        && (f64::from(settings.doublet_length_min)..=ceiling).contains(&length)
        && eta <= settings.eta_max.into()
        && fits_width
        && ((s.phi - m.phi).sin() / m.distance(s)).powi(2)
            <= if tau < 4.0 { 0.6 } else { 0.8 } * bend * bend
}

fn triplet(i: &Point, m: &Point, o: &Point, settings: &TripletSettings) -> Option<Triplet> {
    let slope_to = |s: &Point, sign: f64| {
        let (length, (mr, mz), (sr, sz)) = (m.distance(s), m.variances(), s.variances());
        let t = sign * (s.z - m.z) / length;
        (t, (mz + sz + t * t * (mr + sr)) / (length * length), length)
    };
    let ((ti, vi, li), (to, vo, lo)) = (slope_to(i, -1.0), slope_to(o, 1.0));
    if (ti - to).abs() > 0.3 {
        return None;
    }
    let (ax, ay, bx, by) = (i.x - m.x, i.y - m.y, o.x - m.x, o.y - m.y);
    let twice_area = 2.0 * (ax * by - ay * bx);
    let cx = (by * li * li - ay * lo * lo) / twice_area;
    let cy = (ax * lo * lo - bx * li * li) / twice_area;
    // The centre's place along the middle hit's radius, and anticlockwise of it.
    let (along, across) = ((cx * m.x + cy * m.y) / m.r, (cy * m.x - cx * m.y) / m.r);
    let pt = pt_per_radius(settings) * cx.hypot(cy) * across.signum();
    let d0 = m.r * (m.r / 2.0 + along) / across;
    let (mr, mz) = m.variances();
    let scattering = 0.036 * (13.6 / pt).powi(2) * (1.0 + ti * ti);
    let allowed = vi + vo + 2.0 * (ti * to * mr + mz) / (li * lo) + scattering;
    let phi0 = m.phi - ((m.r + along) / across).atan();
    let is_in_region = settings.phi_range.is_none_or(|range| {
        let ([from, to], phi0) = (range.map(f64::from), (phi0 + PI).rem_euclid(TAU) - PI);
        if from <= to {
            from <= phi0 && phi0 <= to
        } else {
            from <= phi0 || phi0 <= to
        }
    });
    let passes = pt.abs() >= 1e3 * f64::from(settings.pt_min)
        && (ti - to).powi(2) / 4.0 <= allowed
        && d0.abs() <= settings.d0_max.into()
        && is_in_region;
    let in_barrels = i.in_barrel() && m.in_barrel() && o.in_barrel();
    passes.then_some(Triplet {
        ids: [i.id, m.id, o.id],
        d0: d0.abs(),
        pt,
        in_barrels,
    })
}

fn agree(a: &Triplet, b: &Triplet) -> bool {
    a.pt.signum() == b.pt.signum() && (1.0 / a.pt - 1.0 / b.pt).abs() <= 1.5243e-4
}

/// The confirmed triplets of `m`, best first.
fn triplets_of(m: &Point, points: &[Point], settings: &TripletSettings) -> Vec<Triplet> {
    let partners = points.iter().filter(|s| is_doublet(m, s, settings));
    let (outers, inners): (Vec<_>, Vec<_>) = partners.partition(|s| s.r > m.r);
    let mut survivors = Vec::new();
    for inner in inners {
        let fit = |outer| triplet(inner, m, outer, settings);
        let fits: Vec<_> = outers.iter().filter_map(|&o| Some((o, fit(o)?))).collect();
        for (outer, own) in &fits {
            if fits
                .iter()
                .any(|(o, other)| agree(own, other) && !outer.shares_layer(o))
            {
                survivors.extend(fit(outer));
            }
        }
    }
    survivors.sort_by(|a, b| a.d0.total_cmp(&b.d0));

    survivors
}

fn points(hits: &Hits, model: &DetectorModel, settings: &TripletSettings) -> Vec<Point> {
    let point = |row: usize| {
        let [x, y, z] = [hits.x, hits.y, hits.z].map(|column| f64::from(column[row]));
        let (r, phi) = (x.hypot(y), y.atan2(x));
        let slice =
            ((phi + PI) / TAU * f64::from(settings.phi_slices)) as u32 % settings.phi_slices;
        let layer = *model
            .layers()
            .iter()
            .find(|layer| layer.id == hits.layer[row])
            .unwrap();
        let width = hits.width.map(|width| width[row]);
        let is_kept = layer.kind == LayerKind::Barrel || width.is_none_or(|width| width <= 0.2);
        is_kept.then_some(Point {
            id: hits.id[row],
            x,
            y,
            z,
            r,
            phi,
            slice,
            width: width.map(f64::from),
            layer,
        })
    };
    let mut points: Vec<_> = (0..hits.id.len()).filter_map(point).collect();
    points.sort_by_key(|point| point.id);
    points
}

/// Checks that `found` holds the best triplets of each middle hit, in order, and returns them.
///
/// Single precision gives 1/pT to 10⁻⁴ per GeV and d0 to 1 µm, and may swap two triplets whose d0
/// are within 0.1 µm.
fn matched(found: &Seeds, points: &[Point], settings: &TripletSettings) -> Vec<Triplet> {
    let mut rows = found.iter().enumerate();
    let mut matched = Vec::new();
    for m in points.iter().filter(|point| point.layer.is_middle) {
        let mut triplets = triplets_of(m, points, settings);
        for _ in 0..triplets.len().min(settings.seeds_per_middle as usize) {
            let (row, ids) = rows.next().expect("a seed is missing");
            let (d0, pt) = (
                f64::from(found.quality[row]).sqrt(),
                f64::from(found.pt[row]),
            );
            let best = &triplets[0];
            let place = format!("{ids:?} with d0 {d0} and pT {pt}, for {best:?}; {settings:?}");
            let mut ties = triplets
                .iter()
                .take_while(|other| other.d0 - best.d0 < 1e-4);
            let seed = triplets.remove(ties.position(|tie| tie.ids == ids).expect(&place));
            assert!((d0 - seed.d0).abs() < 1e-3, "{place}");
            assert!((1.0 / pt - 1e3 / seed.pt).abs() < 1e-4, "{place}");
            matched.push(seed);
        }
    }
    assert_eq!(rows.next(), None, "{settings:?}");
    assert!(matched.len() >= 20, "too few seeds to tell: {settings:?}");
    matched
}

/// Checks the seeds of `backend` without and with the second confirmation, and returns the first.
pub fn check(
    hits: &Hits,
    model: &DetectorModel,
    mut settings: TripletSettings,
    backend: Backend,
) -> Seeds {
    let found = seeds_of(hits, model, &settings, backend);
    let triplets = matched(&found, &points(hits, model, &settings), &settings);
    let is_kept = |seed: &&Triplet| {
        let shares_two =
            |other: &&Triplet| other.ids.iter().filter(|id| seed.ids.contains(id)).count() == 2;
        let support = triplets
            .iter()
            .filter(shares_two)
            .filter(|other| agree(seed, other));
        seed.in_barrels || support.count() >= 2
    };
    let expected = Vec::from_iter(triplets.iter().filter(is_kept).flat_map(|seed| seed.ids));
    settings.second_confirmation = true;
    let confirmed = seeds_of(hits, model, &settings, backend);
    assert!(confirmed.hit_ids == expected, "{settings:?}");
    found
}
