// From sorted hits to links, in one kernel. A warp takes one node at a time: it lists the edges
// that end there, and matches each edge that starts there against them. No edge reaches device
// memory unless a node has too many for shared memory.
#include "itk/gbts_cuts.cuh"
#include "itk/sorted.cuh"

HEP_SHARED constexpr uint32_t LINK_BLOCK = 128;
// Blocks that fit on a multiprocessor of the larger cards.
HEP_SHARED constexpr uint32_t LINK_BLOCKS_PER_MULTIPROCESSOR = 8;

namespace itk {

constexpr uint32_t LINK_WARPS = LINK_BLOCK / hep::WARP;
constexpr uint32_t SHARED_EDGES = 192;
constexpr uint32_t SHARED_LINKS = 64;

constexpr uint32_t QUEUED_PAIRS = 2 * hep::WARP;

// Two edges that may be linked, by their far nodes.
struct Pair {
    // As in `InnerEdge`.
    uint32_t inner;
    // Eight times the node, plus its partner's flags.
    uint32_t outer;
};

// More than the relative error of an edge's rough values.
constexpr float ROUGHNESS = 1.0e-5f;

struct LinkCounts {
    uint32_t inner_edges, edges, links;
};

// The nodes of a partner that may share an edge with the node in hand, in ascending order: `count`
// from `first` on, with a jump of `gap` after `split` of them, at the seam.
struct Span {
    uint32_t first, count, split, gap, flags;
};

// Lines from the luminous region through the node bound the radial step, and that the azimuth.
__device__ inline Span span_of(const Node& node, const Partner& partner, const SortedHits& hits,
                               const GraphCuts& cuts) {
    const bool is_outer = partner.flags & PARTNER_IS_OUTER;
    const float inverse_r = __fdividef(is_outer ? 1.0f : -1.0f, node.r);
    const float a = (node.z - cuts.z_max - 1.0f) * inverse_r;
    const float b = (node.z - cuts.z_min + 1.0f) * inverse_r;
    const float least = fminf(a, b), most = fmaxf(a, b);
    float near =
        fmaxf(is_outer ? partner.layer.r_min - node.r : node.r - partner.layer.r_max, 1.0f);
    float far = is_outer ? partner.layer.r_max - node.r : node.r - partner.layer.r_min;
    const float to_top = __fdividef(partner.z_max - node.z, least);
    const float to_bottom = __fdividef(partner.z_min - node.z, most);
    if (least > 0.0f) far = fminf(far, to_top);
    if (least < 0.0f) near = fmaxf(near, to_top);
    if (most > 0.0f) near = fmaxf(near, to_bottom);
    if (most < 0.0f) far = fminf(far, to_bottom);
    far *= 1.001f;
    if (far < near) return {};
    const float bend = fmaxf(-least, most) < 4.0f ? cuts.bend_central : cuts.bend_forward;
    const float reach = fminf(far * bend * (1.0f / TWO_PI) + 1.0e-5f, 0.5f);
    const Arc arc = arc_around(node.phi, reach, partner.layer, hits.cell_starts);
    if (arc.first + arc.count <= arc.end) return {arc.first, arc.count, 0, 0, partner.flags};
    return {arc.end - arc.length, arc.count, arc.first + arc.count - arc.end,
            arc.length - arc.count, partner.flags};
}

// Edges are matched by rough values and slightly wider cuts. Few pairs pass, so those that do wait
// in a queue until they fill the warp, and then meet the exact cuts.
class LinkSearch {
   public:
    __device__ LinkSearch(uint32_t place, const SortedHits& hits, const GraphCuts& cuts,
                          Pair* queue, InnerEdge* edges, uint32_t edge_room, Link* links,
                          uint32_t link_room)
        : place(place),
          hits(hits),
          cuts(cuts),
          queue(queue),
          edges(edges),
          edge_room(edge_room),
          links(links),
          link_room(link_room) {}

    // Stops before the outer edges if the inner ones do not fit. Links that do not fit are counted.
    __device__ __forceinline__ LinkCounts run(const GraphLayer& layer, const Partner* partners) {
        const float4 at = __ldg(hits.positions + place);
        node = {hits.tags[place].phi, at.w, at.z};
        in_barrel = layer.is_barrel;
        const float exact = fminf(cuts.dcurvature_max, __fdividef(cuts.dphi_max, node.r));
        tolerance = exact + ROUGHNESS * (exact + cuts.bend_forward);
        for (uint32_t done = 0; done < layer.partners; done += hep::WARP) {
            Span own = {};
            if (done + hep::lane() < layer.partners) {
                own = span_of(node, partners[layer.first_partner + done + hep::lane()], hits, cuts);
            }
            for (uint32_t todo = lanes_where(own.count > 0); todo; todo &= todo - 1) {
                const uint32_t lane = __ffs(todo) - 1;
                const Span span = {from_lane(own.first, lane), from_lane(own.count, lane),
                                   from_lane(own.split, lane), from_lane(own.gap, lane),
                                   from_lane(own.flags, lane)};
                if (!(span.flags & PARTNER_IS_OUTER)) {
                    scan<false>(span);
                } else if (counts.inner_edges == 0 || counts.inner_edges > edge_room) {
                    return counts;
                } else {
                    if (counts.edges == counts.inner_edges) pad_edges();
                    scan<true>(span);
                }
            }
        }
        if (drained < queued) drain();
        return counts;
    }

   private:
    const uint32_t place;
    const SortedHits& hits;
    const GraphCuts& cuts;
    Pair* const queue;
    // Its room is whole warps.
    InnerEdge* const edges;
    const uint32_t edge_room;
    Link* const links;
    const uint32_t link_room;
    Node node;
    bool in_barrel;
    float tolerance;
    LinkCounts counts = {0, 0, 0};
    // The queue is a ring, and these only grow.
    uint32_t queued = 0, drained = 0;

    // Fills the last warp's worth of edges with ones that match nothing.
    __device__ __forceinline__ void pad_edges() {
        const uint32_t slot = (counts.inner_edges - 1) / hep::WARP * hep::WARP + hep::lane();
        if (slot >= counts.inner_edges) edges[slot] = {0.0f, UNBOUNDED, 0};
        __syncwarp();
    }

    template <bool IS_OUTER>
    __device__ __forceinline__ void scan(const Span& span) {
        for (uint32_t done = 0; done < span.count; done += hep::WARP) {
            const uint32_t index = min(done + hep::lane(), span.count - 1);
            const uint32_t other = span.first + index + (index < span.split ? 0 : span.gap);
            const float2 zr = __ldg(reinterpret_cast<const float2*>(hits.positions + other) + 1);
            const Node partner = {__ldg(&hits.tags[other].phi), zr.y, zr.x};
            const Step step = IS_OUTER ? Step(node, partner) : Step(partner, node);
            bool passes =
                (done + hep::lane() < span.count) & step.is_edge(IS_OUTER ? node : partner, cuts);
            if (cuts.has_widths) {
                if (in_barrel) passes &= step.suits_width(hits.tags[place].width);
                if (span.flags & PARTNER_IS_BARREL)
                    passes &= step.suits_width(hits.tags[other].width);
            }
            const uint32_t passing = lanes_where(passes);
            if (passing == 0) continue;
            counts.edges += __popc(passing);
            if (counts.edges > MAX_EDGES_PER_NODE) return;
            const float inverse_dr = __fdividef(1.0f, step.dr),
                        steepness = fabsf(step.dz) * inverse_dr;
            const float secant_squared = fmaf(steepness, steepness, 1.0f);
            const float rise = fmaf(secant_squared, rsqrtf(secant_squared), steepness);
            const float exp_eta = step.dz > 0.0f ? __fdividef(1.0f, rise) : rise;
            const float bend = step.dphi * inverse_dr;
            if constexpr (IS_OUTER) {
                for (uint32_t todo = passing; todo; todo &= todo - 1) {
                    const uint32_t lane = __ffs(todo) - 1;
                    match(from_lane(exp_eta, lane), from_lane(bend, lane),
                          8 * from_lane(other, lane) + span.flags);
                }
            } else {
                const uint32_t slot = counts.inner_edges + rank_in(passing);
                if (passes && slot < edge_room)
                    edges[slot] = {exp_eta, bend, 4 * other + span.flags};
                counts.inner_edges += __popc(passing);
            }
        }
    }

    // Queues the pairs of one outer edge.
    __device__ __forceinline__ void match(float exp_eta, float bend, uint32_t outer) {
        const float widest = cuts.tau_ratio_max + GAP_ALLOWANCE + ROUGHNESS;
#pragma unroll 1
        for (uint32_t done = 0; done < counts.inner_edges; done += hep::WARP) {
            const InnerEdge& edge = edges[done + hep::lane()];
            const float kink = fabsf(exp_eta - edge.exp_eta);
            const bool passes =
                (fabsf(bend - edge.bend) <= tolerance) & (kink <= widest * edge.exp_eta);
            const uint32_t passing = lanes_where(passes);
            if (passing == 0) continue;
            if (passes) queue[(queued + rank_in(passing)) % QUEUED_PAIRS] = {edge.node, outer};
            queued += __popc(passing);
            if (queued - drained >= hep::WARP) drain();
        }
    }

    // Applies the exact cuts to the oldest pairs, and lists their links.
    __device__ __forceinline__ void drain() {
        __syncwarp();
        const uint32_t count = min(queued - drained, hep::WARP);
        const Pair pair = queue[(drained + min(hep::lane(), count - 1)) % QUEUED_PAIRS];
        drained += count;
        const uint32_t inner = pair.inner / 4, outer = pair.outer / 8;
        const float4 first = __ldg(hits.positions + inner), last = __ldg(hits.positions + outer);
        const Step before({hits.tags[inner].phi, first.w, first.z}, node);
        const Step after(node, {hits.tags[outer].phi, last.w, last.z});
        const float exp_eta = before.exp_eta(), kink = fabsf(after.exp_eta() - exp_eta);
        const uint8_t barrels =
            (pair.inner & PARTNER_IS_BARREL) + 2 * in_barrel + 4 * (pair.outer & PARTNER_IS_BARREL);
        bool passes = (hep::lane() < count) &
                      (fabsf(after.bend() - before.bend()) <= bend_tolerance(node.r, cuts)) &
                      is_straight(kink, exp_eta, pair.inner, in_barrel, pair.outer, cuts);
        if (passes && barrels == ALL_BARRELS) {
            const Circle circle(first, __ldg(hits.positions + place), last);
            passes = fits_barrels(circle, kink, exp_eta, cuts);
        }
        const uint32_t passing = lanes_where(passes);
        const uint32_t slot = counts.links + rank_in(passing);
        if (passes && slot < link_room)
            links[slot] = {inner, place, outer, 0, 0, 0, 0, 0, 0, barrels};
        counts.links += __popc(passing);
        __syncwarp();
    }
};

// The search of a crowded node, kept out of the common path's code.
__device__ __noinline__ LinkCounts search_again(uint32_t place, const SortedHits& hits,
                                                const GraphMemory& graph, const GraphCuts& cuts,
                                                Pair* queue, InnerEdge* edges, Link* links,
                                                uint32_t link_room) {
    __syncwarp();
    return LinkSearch(place, hits, cuts, queue, edges, MAX_EDGES_PER_NODE, links, link_room)
        .run(graph.layers[hits.tags[place].layer], graph.partners);
}

// Adds to a total, and returns its old value in every lane.
__device__ inline uint64_t claim(uint64_t& total, uint32_t count) {
    return from_lane(hep::lane() == 0 ? add_to(total, count) : 0, 0);
}

}  // namespace itk

// Finds the links of every node.
//
// Launch:   LINK_BLOCK threads a block, any number of blocks; warps stride over the nodes.
// Reads:    hits, graph.layers, graph.partners.
// Writes:   each link's nodes and barrels, in no fixed order of nodes;
//           node_links of the nodes that have any; adds to
//           totals. The result is incomplete if totals->spill or totals->links exceeds its room.
// Assumes:  node_links is zero.
// CPU twin: gbts::cpu::links, bit for bit.
extern "C" __global__ void __launch_bounds__(LINK_BLOCK, LINK_BLOCKS_PER_MULTIPROCESSOR)
    itk_find_links(const __grid_constant__ SortedHits hits,
                   const __grid_constant__ GraphMemory graph,
                   const __grid_constant__ GraphCuts cuts) {
    using namespace itk;
    __shared__ InnerEdge shared_edges[LINK_WARPS][SHARED_EDGES];
    __shared__ Link shared_links[LINK_WARPS][SHARED_LINKS];
    __shared__ Pair queues[LINK_WARPS][QUEUED_PAIRS];
    const uint32_t warp = threadIdx.x / hep::WARP;
    Pair* const queue = queues[warp];
    GraphTotals& totals = *graph.totals;
    InnerEdge* spilled = nullptr;
    uint32_t spilled_room = 0;

    const uint32_t n = hits.cell_starts[hits.n_cells];
    for (uint32_t place = blockIdx.x * LINK_WARPS + warp; place < n;
         place += gridDim.x * LINK_WARPS) {
        const GraphLayer layer = graph.layers[hits.tags[place].layer];
        if (layer.partners == 0) continue;
        __syncwarp();  // Other lanes may still be reading the last node's lists.
        InnerEdge* edges = shared_edges[warp];
        LinkCounts counts = LinkSearch(place, hits, cuts, queue, shared_edges[warp], SHARED_EDGES,
                                       shared_links[warp], SHARED_LINKS)
                                .run(layer, graph.partners);
        if (counts.inner_edges > SHARED_EDGES && counts.edges <= MAX_EDGES_PER_NODE) {
            if (counts.inner_edges > spilled_room) {
                spilled_room = 1u << (32 - __clz(counts.inner_edges - 1));
                const uint64_t first = claim(totals.spill, spilled_room);
                spilled = first + spilled_room <= graph.room.spill ? graph.spill + first : nullptr;
            }
            if (spilled == nullptr) continue;
            edges = spilled;
            counts = search_again(place, hits, graph, cuts, queue, edges, shared_links[warp],
                                  SHARED_LINKS);
        }
        if (counts.edges > MAX_EDGES_PER_NODE) {
            if (hep::lane() == 0) atomicOr(&totals.too_dense, 1u);
            return;
        }
        if (counts.links == 0) continue;
        const uint64_t first = claim(totals.links, counts.links);
        if (first + counts.links > MAX_LINKS) return;
        if (first + counts.links > graph.room.links) continue;
        if (hep::lane() == 0) graph.node_links[place] = make_uint2(first, counts.links);
        if (counts.links > SHARED_LINKS) {
            search_again(place, hits, graph, cuts, queue, edges, graph.links + first, counts.links);
            continue;
        }
        __syncwarp();
        for (uint32_t i = hep::lane(); i < counts.links; i += hep::WARP) {
            graph.links[first + i] = shared_links[warp][i];
        }
    }
}
