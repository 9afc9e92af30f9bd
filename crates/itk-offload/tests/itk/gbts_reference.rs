//! Graph-based seeding by brute force, in double precision, with none of the crate's code.
//!
//! It lists every edge, iterates the levels, and has the textbook form of the Kalman filter.

use std::collections::{BTreeMap, HashMap};
use std::f64::consts::{PI, TAU};

use itk_offload::{ConnectionTable, DetectorModel, GbtsSettings, Hits, Layer, LayerKind};

struct Node {
    id: u64,
    x: f64,
    y: f64,
    z: f64,
    r: f64,
    phi: f64,
    width: Option<f64>,
    layer: Layer,
}

impl Node {
    fn in_barrel(&self) -> bool {
        self.layer.kind == LayerKind::Barrel
    }

    fn accepts(&self, tau: f64) -> bool {
        self.width.filter(|_| self.in_barrel()).is_none_or(|w| {
            (6.7 * (w - 0.2)..=1.6 + 0.15 / (w + 0.2) + 6.1 * (w - 0.2)).contains(&tau.abs())
        })
    }
}

struct Edge<'a> {
    inner: &'a Node,
    outer: &'a Node,
    tau: f64,
    bend: f64,
    neighbours: Vec<usize>,
    level: usize,
    is_removed: bool,
}

fn wrap(angle: f64) -> f64 {
    (angle + PI).rem_euclid(TAU) - PI
}

/// The signed radius of the circle through three nodes, and its distance from the beam line.
fn circle([a, b, c]: [&Node; 3]) -> (f64, f64) {
    let (ax, ay, cx, cy) = (a.x - b.x, a.y - b.y, c.x - b.x, c.y - b.y);
    let (aa, cc, area) = (
        ax * ax + ay * ay,
        cx * cx + cy * cy,
        2.0 * (ax * cy - ay * cx),
    );
    let (x, y) = ((cy * aa - ay * cc) / area, (ax * cc - cx * aa) / area);
    let radius = x.hypot(y);
    (
        radius.copysign(area),
        ((b.x + x).hypot(b.y + y) - radius).abs(),
    )
}

#[derive(Clone, Copy)]
struct Kalman<const N: usize> {
    state: [f64; N],
    covariance: [[f64; N]; N],
}

impl<const N: usize> Kalman<N> {
    fn new(state: [f64; N], variances: [f64; N]) -> Self {
        let covariance = matrix(|i, j| if i == j { variances[i] } else { 0.0 });
        Self { state, covariance }
    }

    fn step(&mut self, noise: f64, h: f64, value: f64, sigma: f64) -> f64 {
        let (x, mut p) = (self.state, self.covariance);
        p[1][1] += noise;
        let f: [[f64; N]; N] =
            matrix(|i, j| j.checked_sub(i).map_or(0.0, |k| [1.0, h, h * h / 2.0][k]));
        let sum = |term: &dyn Fn(usize) -> f64| (0..N).map(term).sum::<f64>();
        let x: [f64; N] = std::array::from_fn(|i| sum(&|k| f[i][k] * x[k]));
        let p: [[f64; N]; N] = matrix(|i, j| sum(&|k| sum(&|l| f[i][k] * p[k][l] * f[j][l])));
        let (residual, variance) = (value - x[0], p[0][0] + sigma * sigma);
        self.state = std::array::from_fn(|i| x[i] + p[i][0] / variance * residual);
        self.covariance = matrix(|i, j| p[i][j] - p[i][0] * p[0][j] / variance);
        residual * residual / variance
    }
}

fn matrix<const N: usize>(entry: impl Fn(usize, usize) -> f64) -> [[f64; N]; N] {
    std::array::from_fn(|i| std::array::from_fn(|j| entry(i, j)))
}

#[derive(Clone)]
struct Branch {
    direction: (f64, f64),
    across: Kalman<3>,
    slope: Kalman<2>,
    score: f64,
    edges: Vec<usize>,
}

struct Graph<'a> {
    settings: &'a GbtsSettings,
    /// How much more the softest track bends than one of 0.9 GeV in 2 T.
    scale: f64,
    barrel_radii: Vec<f32>,
    edges: Vec<Edge<'a>>,
}

impl<'a> Graph<'a> {
    fn edge(&self, inner: &'a Node, outer: &'a Node) -> Option<Edge<'a>> {
        let (settings, dr) = (self.settings, outer.r - inner.r);
        let (tau, bend) = ((outer.z - inner.z) / dr, wrap(outer.phi - inner.phi) / dr);
        let [z_min, z_max, eta] = [settings.z_min, settings.z_max, settings.eta_max].map(f64::from);
        let [low, high] = settings
            .eta_range
            .map_or([-eta, eta], |range| range.map(f64::from));
        let z0 = inner.z - inner.r * tau;
        let passes = dr >= 2.0
            && bend.abs() <= if tau.abs() < 4.0 { 3.75e-4 } else { 4.75e-4 } * self.scale
            && tau.abs() <= 36.0
            && inner.accepts(tau)
            && outer.accepts(tau)
            && (z_min..=z_max).contains(&z0)
            && (z_min + 550.0 * low.sinh()..=z_max + 550.0 * high.sinh())
                .contains(&(z0 + 550.0 * tau));
        passes.then_some(Edge {
            inner,
            outer,
            tau,
            bend,
            neighbours: Vec::new(),
            level: 1,
            is_removed: false,
        })
    }

    fn are_linked(&self, p: &Edge, q: &Edge) -> bool {
        let (settings, nodes) = (self.settings, [p.inner, p.outer, q.outer]);
        let ratio = ((p.tau.asinh() - q.tau.asinh()).exp() - 1.0).abs();
        let span = p.inner.layer.reference..=q.outer.layer.reference;
        let spanned = self.barrel_radii.iter().filter(|r| span.contains(r));
        let barrels = nodes.map(Node::in_barrel);
        let has_gap = barrels == [true, true, false] || barrels == [true; 3] && spanned.count() > 3;
        let limit = f64::from(settings.tau_ratio_max);
        let direction = |edge: &Edge| p.outer.phi + edge.bend * p.outer.r;
        let fits_circle = || {
            let (radius, d0) = circle(nodes);
            let pt = 0.29997e-3 * f64::from(settings.b_field / settings.pt_min) * radius.abs();
            d0 <= settings.d0_max.into() && pt >= 0.8 && (pt <= 4.0 || ratio <= 0.9 * limit)
        };
        ratio <= limit + if has_gap { 0.006 } else { 0.0 }
            && wrap(direction(p) - direction(q)).abs() <= settings.dphi_max.into()
            && (p.bend - q.bend).abs() <= settings.dcurvature_max.into()
            && (barrels != [true; 3] || fits_circle())
    }

    fn link(&mut self) {
        let mut ending_at = HashMap::<u64, Vec<usize>>::new();
        for (index, edge) in self.edges.iter().enumerate() {
            ending_at.entry(edge.outer.id).or_default().push(index);
        }
        for q in 0..self.edges.len() {
            let inners = ending_at.get(&self.edges[q].inner.id).into_iter().flatten();
            let linked = inners.filter(|&&p| self.are_linked(&self.edges[p], &self.edges[q]));
            self.edges[q].neighbours = linked.copied().collect();
        }
        loop {
            let edges = &self.edges;
            let rises = |edge: &Edge| {
                edge.neighbours
                    .iter()
                    .any(|&p| edges[p].level == edge.level)
            };
            let rising: Vec<_> = (0..edges.len()).filter(|&q| rises(&edges[q])).collect();
            if rising.is_empty() {
                return;
            }
            rising.into_iter().for_each(|q| self.edges[q].level += 1);
        }
    }

    /// Feeds an edge to the filter, and adds every complete branch beyond it to `complete`.
    fn follow(&self, mut branch: Branch, index: usize, complete: &mut Vec<Branch>) {
        let (edge, (cos, sin)) = (&self.edges[index], branch.direction);
        let (node, tau) = (edge.inner, branch.slope.state[1]);
        let path = (1.0 + tau * tau)
            / if edge.outer.in_barrel() {
                1.0
            } else {
                tau * tau
            };
        let angle = 0.016 * branch.across.state[2] / 1e-3 * 2.0 / f64::from(self.settings.b_field);
        let noise = 0.025 * path * angle * angle;
        let h = (node.x - edge.outer.x) * cos + (node.y - edge.outer.y) * sin;
        let across = (branch.across).step(noise, h, node.y * cos - node.x * sin, 0.08);
        let sigma = if node.in_barrel() { 0.25 } else { 0.25 * tau };
        let along = (branch.slope).step(noise, node.r - edge.outer.r, node.z, sigma);
        let z0 = (branch.slope.state[0] - node.r * branch.slope.state[1]) as f32;
        if across > 5.0
            || along > 6.0
            || branch.across.state[2].abs() > 1e-3 * self.scale
            || !(self.settings.z_min - 20.0..=self.settings.z_max + 20.0).contains(&z0)
        {
            return;
        }
        branch.score += 14.0 - across / 2.0 - along / 2.0;
        branch.edges.push(index);
        let is_open =
            |&&p: &&usize| self.edges[p].level + 1 == edge.level && !self.edges[p].is_removed;
        let open: Vec<_> = edge.neighbours.iter().filter(is_open).collect();
        for &&next in &open {
            self.follow(branch.clone(), next, complete);
        }
        if open.is_empty() && branch.edges.len() + 1 >= self.settings.min_hits as usize {
            complete.push(branch);
        }
    }

    fn best_branch(&self, head: usize) -> Option<Branch> {
        let Edge {
            inner, outer, tau, ..
        } = self.edges[head];
        let (sin, cos) = (inner.y - outer.y).atan2(inner.x - outer.x).sin_cos();
        let start = Branch {
            direction: (cos, sin),
            across: Kalman::new(
                [outer.y * cos - outer.x * sin, 0.0, 0.0],
                [0.25, 0.001, 0.001],
            ),
            slope: Kalman::new([outer.z, tau], [1.5, 0.001]),
            score: 0.0,
            edges: Vec::new(),
        };
        let mut complete = Vec::new();
        self.follow(start, head, &mut complete);
        complete
            .into_iter()
            .max_by(|a, b| a.score.total_cmp(&b.score))
    }

    /// The quality and the nodes of each candidate, best first.
    fn candidates(&mut self) -> Vec<(f64, Vec<&'a Node>)> {
        let mut candidates = Vec::new();
        for level in (self.settings.min_hits as usize - 1..64).rev() {
            let is_head = |&q: &usize| self.edges[q].level == level && !self.edges[q].is_removed;
            let heads = (0..self.edges.len()).filter(is_head);
            for branch in Vec::from_iter(heads.filter_map(|head| self.best_branch(head))) {
                let Edge { outer, tau, .. } = self.edges[branch.edges[0]];
                let inners = branch
                    .edges
                    .iter()
                    .rev()
                    .map(|&edge| self.edges[edge].inner);
                let nodes: Vec<_> = inners.chain([outer]).collect();
                candidates.push((-branch.score / nodes.len() as f64, nodes));
                for edge in branch.edges {
                    self.edges[edge].is_removed |= tau.asinh().abs() > 1.5;
                }
            }
        }
        candidates.sort_by(|a, b| a.0.total_cmp(&b.0));
        candidates
    }
}

fn split(nodes: Vec<&Node>) -> Vec<Vec<&Node>> {
    let n = nodes.len();
    let tau = (nodes[n - 1].z - nodes[n - 2].z) / (nodes[n - 1].r - nodes[n - 2].r);
    if tau.asinh().abs() >= 0.6 || !(4..=5).contains(&n) {
        return vec![nodes];
    }
    let mut lists = vec![nodes; 3];
    lists[1].remove(0);
    lists[2].remove(n / 2);
    let bend =
        |list: &Vec<&Node>| 0.5 / circle([0, list.len() / 2, list.len() - 1].map(|i| list[i])).0;
    let agree = (lists.iter()).all(|a| lists.iter().all(|b| (bend(a) - bend(b)).abs() < 7e-6));
    let parts = lists.split_off(1);
    if agree { lists } else { parts }
}

pub struct Expected {
    /// The hit ids of each link from the inside out, sorted.
    pub links: Vec<[u64; 3]>,
    /// The quality of each seed.
    pub seeds: BTreeMap<Vec<u64>, f64>,
}

/// Adds no triplets, and keeps the seeds whose estimates lie outside the region.
pub fn seed(
    hits: &Hits,
    model: &DetectorModel,
    table: &ConnectionTable,
    settings: &GbtsSettings,
) -> Expected {
    let mut layers = BTreeMap::<u32, Vec<Node>>::new();
    for (row, &id) in hits.id.iter().enumerate() {
        let [x, y, z] = [hits.x, hits.y, hits.z].map(|column| f64::from(column[row]));
        let layer = model
            .layers()
            .iter()
            .find(|layer| layer.id == hits.layer[row]);
        let node = Node {
            id,
            x,
            y,
            z,
            r: x.hypot(y),
            phi: y.atan2(x),
            width: hits.width.map(|width| width[row].into()),
            layer: *layer.unwrap(),
        };
        if node.in_barrel() || node.width.is_none_or(|width| width as f32 <= 0.2) {
            layers.entry(node.layer.id).or_default().push(node);
        }
    }
    let barrels = model
        .layers()
        .iter()
        .filter(|layer| layer.kind == LayerKind::Barrel);
    let mut graph = Graph {
        settings,
        scale: f64::from(0.9 / settings.pt_min * settings.b_field / 2.0),
        barrel_radii: barrels.map(|layer| layer.reference).collect(),
        edges: Vec::new(),
    };
    for step in table.connections() {
        for inner in layers.get(&step.inner).into_iter().flatten() {
            for outer in layers.get(&step.outer).into_iter().flatten() {
                let edge = graph.edge(inner, outer);
                graph.edges.extend(edge);
            }
        }
    }
    graph.link();
    let mut links = Vec::new();
    for edge in &graph.edges {
        let hits = |&p: &usize| [graph.edges[p].inner.id, edge.inner.id, edge.outer.id];
        links.extend(edge.neighbours.iter().map(hits));
    }
    links.sort_unstable();

    let (mut owners, mut seeds) = (HashMap::new(), BTreeMap::new());
    for (rank, (quality, nodes)) in graph.candidates().into_iter().enumerate() {
        let lost = nodes
            .iter()
            .filter(|node| *owners.entry(node.id).or_insert(rank) != rank);
        if lost.count() as f64 <= 0.49 * nodes.len() as f64 {
            for list in split(nodes) {
                let ids = list.iter().map(|node| node.id).collect();
                seeds.entry(ids).or_insert(quality);
            }
        }
    }
    Expected { links, seeds }
}
