//! From sorted hits to links. GPU twin: `kernels/itk/gbts_links.cu`.

use std::f32::consts::TAU;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::Event;
use crate::cpu::lanes::{LANES, passing_lanes, vector};
use crate::error::{Error, Result};
use crate::estimate::Circle;
use crate::gbts::cuts::{self, ALL_BARRELS, GAP_ALLOWANCE, Node, Step};
use crate::kernels::{
    GraphCuts, MAX_EDGES_PER_NODE, MAX_LINKS, PARTNER_IS_BARREL, PARTNER_IS_OUTER, Partner,
};

const NODES_PER_TASK: usize = 128;

/// Two edges that share a node and could be one track. A node's links are in the order of their
/// outer nodes, so those of one outer edge are a run, and the run's first link stands for that edge.
#[derive(Clone, Copy, Default)]
pub(super) struct Link {
    pub inner: u32,
    pub middle: u32,
    pub outer: u32,
    /// The length of the run that it starts, or 0.
    pub run_length: u16,
    /// Bits 0, 1 and 2: whether the inner, the middle and the outer node are in barrels.
    pub barrels: u8,
}

#[derive(Default)]
pub(super) struct Links {
    /// In the order of their middle nodes.
    pub all: Vec<Link>,
    /// The first link of each node, and their number.
    ranges: Vec<[u32; 2]>,
    tasks: Vec<Vec<Link>>,
}

impl Links {
    pub fn of_node(&self, node: u32) -> Range<usize> {
        let [first, count] = self.ranges[node as usize];
        first as usize..(first + count) as usize
    }

    pub fn find(&mut self, event: &Event) -> Result<()> {
        let nodes = event.cells.tags.len();
        self.ranges.resize(nodes, [0; 2]);
        self.tasks
            .resize_with(nodes.div_ceil(NODES_PER_TASK), Vec::new);
        let (level, total) = (Level::new(), AtomicUsize::new(0));
        let tasks = (self.tasks.par_iter_mut()).zip(self.ranges.par_chunks_mut(NODES_PER_TASK));
        tasks.enumerate().with_max_len(2).try_for_each_init(
            Searcher::default,
            |searcher, (task, (links, ranges))| {
                let first = task * NODES_PER_TASK;
                dispatch!(level, _ => searcher.search(event, first, ranges, links, &total))
            },
        )?;

        self.all.resize(total.into_inner(), Link::default());
        let (mut rest, mut start) = (self.all.as_mut_slice(), 0);
        let places = self.tasks.iter().map(|links| {
            start += links.len();
            let place = rest.split_off_mut(..links.len());
            (start - links.len(), place.expect("the total is their sum"))
        });
        let places: Vec<_> = places.collect();
        let tasks = (self.tasks.par_iter()).zip(self.ranges.par_chunks_mut(NODES_PER_TASK));
        (tasks.zip(places).with_min_len(16)).for_each(|((links, ranges), (start, place))| {
            place.copy_from_slice(links);
            ranges.iter_mut().for_each(|range| range[0] += start as u32);
        });
        Ok(())
    }
}

/// The edges on one side of a node, as columns with room for a further vector.
#[derive(Default)]
struct Edges {
    len: usize,
    /// The other node, and the flags of its layer.
    ends: Vec<(u32, u32)>,
    exp_eta: Vec<f32>,
    bend: Vec<f32>,
}

impl Edges {
    #[inline(always)]
    fn reserve(&mut self, more: usize) {
        let room = self.len + more + LANES;
        if room > self.ends.len() {
            self.ends.resize(2 * room, (0, 0));
            self.exp_eta.resize(2 * room, 0.0);
            self.bend.resize(2 * room, 0.0);
        }
    }
}

/// The node in hand.
struct Middle {
    place: usize,
    node: Node,
    in_barrel: bool,
    /// The least and greatest τ of lines from the luminous region, with a margin for rounding.
    slopes: (f32, f32),
}

impl Middle {
    /// How far in azimuth, in turns, a partner's nodes may be: the slopes bound Δr, and that Δφ.
    #[inline(always)]
    fn reach(&self, partner: &Partner, cuts: &GraphCuts) -> Option<f32> {
        let (Node { r, z, .. }, layer) = (self.node, &partner.layer);
        let (least, most, mut near, mut far) = if partner.flags & PARTNER_IS_OUTER != 0 {
            (
                self.slopes.0,
                self.slopes.1,
                layer.r_min - r,
                layer.r_max - r,
            )
        } else {
            (
                -self.slopes.1,
                -self.slopes.0,
                r - layer.r_max,
                r - layer.r_min,
            )
        };
        let (to_top, to_bottom) = ((partner.z_max - z) / least, (partner.z_min - z) / most);
        if least > 0.0 {
            far = far.min(to_top);
        } else if least < 0.0 {
            near = near.max(to_top);
        }
        if most > 0.0 {
            near = near.max(to_bottom);
        } else if most < 0.0 {
            far = far.min(to_bottom);
        }
        far *= 1.001;
        let is_central = -least < 4.0 && most < 4.0;
        let bend = if is_central {
            cuts.bend_central
        } else {
            cuts.bend_forward
        };
        (far >= near && far >= 1.0).then(|| (far * bend * (1.0 / TAU) + 1.0e-5).min(0.5))
    }
}

/// One thread's scratch space.
#[derive(Default)]
struct Searcher {
    inners: Edges,
    outers: Edges,
}

impl Searcher {
    /// Replaces `links` by those of the nodes from `first` on, and notes where each node's are.
    #[inline(always)]
    fn search(
        &mut self,
        event: &Event,
        first: usize,
        ranges: &mut [[u32; 2]],
        links: &mut Vec<Link>,
        total: &AtomicUsize,
    ) -> Result<()> {
        links.clear();
        for (place, range) in (first..).zip(ranges) {
            let start = links.len();
            if let Some(middle) = self.find_edges(event, place)? {
                self.link(event, &middle, links);
            }
            *range = [start as u32, (links.len() - start) as u32];
            if links.len() > MAX_LINKS as usize / NODES_PER_TASK
                && links.len() + total.load(Relaxed) > MAX_LINKS as usize
            {
                return Err(Error::GraphTooDense);
            }
        }
        if total.fetch_add(links.len(), Relaxed) + links.len() > MAX_LINKS as usize {
            return Err(Error::GraphTooDense);
        }
        Ok(())
    }

    /// Returns the node if it has edges on both sides.
    #[inline(always)]
    fn find_edges(&mut self, event: &Event, place: usize) -> Result<Option<Middle>> {
        let Event { job, cells, cuts } = event;
        let layer = &job.layers[usize::from(cells.tags[place].layer)];
        let (r, z) = (cells.r[place], cells.z[place]);
        let middle = Middle {
            place,
            node: Node {
                phi: cells.phi[place],
                r,
                z,
            },
            in_barrel: layer.is_barrel != 0,
            slopes: ((z - cuts.z_max - 1.0) / r, (z - cuts.z_min + 1.0) / r),
        };
        (self.inners.len, self.outers.len) = (0, 0);
        for partner in &job.partners[layer.first_partner as usize..][..layer.partners as usize] {
            let is_outer = partner.flags & PARTNER_IS_OUTER != 0;
            if is_outer && self.inners.len == 0 {
                break;
            }
            let Some(reach) = middle.reach(partner, cuts) else {
                continue;
            };
            let [from_seam, to_seam] = cells.around(middle.node.phi, reach, &partner.layer);
            for places in [from_seam, to_seam] {
                if is_outer {
                    scan::<true>(event, &middle, partner.flags, places, &mut self.outers);
                } else {
                    scan::<false>(event, &middle, partner.flags, places, &mut self.inners);
                }
            }
            if self.inners.len + self.outers.len > MAX_EDGES_PER_NODE as usize {
                return Err(Error::GraphTooDense);
            }
        }
        Ok((self.outers.len > 0).then_some(middle))
    }

    #[inline(always)]
    fn link(&self, event: &Event, middle: &Middle, links: &mut Vec<Link>) {
        let (Self { inners, outers }, cuts) = (self, &event.cuts);
        let tolerance = cuts::bend_tolerance(middle.node.r, cuts);
        let widest = cuts.tau_ratio_max + GAP_ALLOWANCE;
        for (index, &(outer, outer_flags)) in outers.ends[..outers.len].iter().enumerate() {
            let (exp_eta, bend, run) = (outers.exp_eta[index], outers.bend[index], links.len());
            for first in (0..inners.len).step_by(LANES) {
                let (exp_etas, bends) =
                    (vector(&inners.exp_eta, first), vector(&inners.bend, first));
                let lanes = passing_lanes(
                    inners.len - first,
                    #[inline(always)]
                    |lane| {
                        ((bend - bends[lane]).abs() <= tolerance)
                            & ((exp_eta - exp_etas[lane]).abs() <= widest * exp_etas[lane])
                    },
                );
                for lane in lanes {
                    let (inner, inner_flags) = inners.ends[first + lane];
                    let kink = (exp_eta - exp_etas[lane]).abs();
                    let flags = (inner_flags, middle.in_barrel, outer_flags);
                    let barrels = (inner_flags & PARTNER_IS_BARREL) as u8
                        + 2 * u8::from(middle.in_barrel)
                        + 4 * (outer_flags & PARTNER_IS_BARREL) as u8;
                    let fits = || {
                        let places = [inner as usize, middle.place, outer as usize];
                        let circle = Circle::through(places.map(|at| event.cells.position(at)));
                        cuts::fits_barrels(&circle, kink, exp_etas[lane], cuts)
                    };
                    if cuts::is_straight(kink, exp_etas[lane], flags, cuts)
                        && (barrels != ALL_BARRELS || fits())
                    {
                        links.push(Link {
                            inner,
                            middle: middle.place as u32,
                            outer,
                            run_length: 0,
                            barrels,
                        });
                    }
                }
            }
            if links.len() > run {
                links[run].run_length = (links.len() - run) as u16;
            }
        }
    }
}

/// Adds the edges between the node in hand and those at `places`.
#[inline(always)]
fn scan<const IS_OUTER: bool>(
    Event { cells, cuts, .. }: &Event,
    middle: &Middle,
    flags: u32,
    places: Range<usize>,
    edges: &mut Edges,
) {
    edges.reserve(places.len());
    for first in places.clone().step_by(LANES) {
        let (phi, r, z) = (
            vector(&cells.phi, first),
            vector(&cells.r, first),
            vector(&cells.z, first),
        );
        let ends = |lane: usize| {
            let other = Node {
                phi: phi[lane],
                r: r[lane],
                z: z[lane],
            };
            if IS_OUTER {
                (middle.node, other)
            } else {
                (other, middle.node)
            }
        };
        let step = |lane| Step::new(ends(lane).0, ends(lane).1);
        let lanes = passing_lanes(
            places.end - first,
            #[inline(always)]
            |lane| step(lane).is_edge(ends(lane).0, cuts),
        );
        let (mut exp_eta, mut bend) = ([0.0; LANES], [0.0; LANES]);
        for lane in 0..LANES {
            (exp_eta[lane], bend[lane]) = (step(lane).exp_eta(), step(lane).bend());
        }
        for lane in lanes {
            let suits = |in_barrel: bool, place: usize| {
                !in_barrel || step(lane).suits_width(cells.tags[place].width)
            };
            if cuts.has_widths == 0
                || suits(middle.in_barrel, middle.place)
                    && suits(flags & PARTNER_IS_BARREL != 0, first + lane)
            {
                edges.ends[edges.len] = ((first + lane) as u32, flags);
                edges.exp_eta[edges.len] = exp_eta[lane];
                edges.bend[edges.len] = bend[lane];
                edges.len += 1;
            }
        }
    }
}
