// Joins the links into a graph, and finds the level of each edge.
#include "itk/gbts_types.cuh"

namespace itk {

// The first of the links from `low` to `high` whose outer node is at least `outer`.
__device__ inline uint32_t first_from(const Link* links, uint32_t low, uint32_t high,
                                      uint32_t outer) {
    while (low < high) {
        const uint32_t half = (low + high) / 2;
        if (links[half].outer < outer) {
            low = half + 1;
        } else {
            high = half;
        }
    }
    return low;
}

// The level of the edge that has the run of `length` links from `first` on, or more than MAX_LEVEL.
// Any thread may work out any link's level and leave it for the others, so none waits.
__device__ inline uint32_t level_above(Link* links, uint32_t first, uint32_t length) {
    constexpr uint32_t AT_ONCE = 4;
    const auto known = [&](uint32_t index)->volatile uint8_t& { return links[index].level; };
    uint32_t path[MAX_LEVEL];
    for (uint32_t depth = 0;;) {
        const uint32_t begin = depth == 0 ? first : links[path[depth - 1]].next;
        const uint32_t end = begin + (depth == 0 ? length : links[path[depth - 1]].next_length);
        uint32_t unknown = NO_INDEX, level = 1;
        for (uint32_t link = begin; link < end; link += AT_ONCE) {
            uint32_t below[AT_ONCE];
#pragma unroll
            for (uint32_t k = 0; k < AT_ONCE; ++k) below[k] = known(min(link + k, end - 1));
#pragma unroll
            for (uint32_t k = 0; k < AT_ONCE; ++k) {
                if (below[k] == 0) unknown = min(link + k, end - 1);
                level = max(level, below[k] + 1);
            }
        }
        if (level > MAX_LEVEL || depth == MAX_LEVEL) return MAX_LEVEL + 1;
        if (unknown != NO_INDEX) {
            path[depth++] = unknown;
        } else if (depth > 0) {
            known(path[--depth]) = level;
        } else {
            return level;
        }
    }
}

}  // namespace itk

// Points each link at the run of its inner edge, and gives each node no owner.
//
// Launch:   any shape; threads stride over the links and the `n` hits.
// Reads:    node_links, the links.
// Writes:   each link's next and both lengths, and the level of those that end a chain; owners[n].
// CPU twin: gbts::cpu::Graph::join.
extern "C" __global__ void __launch_bounds__(HIT_BLOCK)
    itk_join_links(const __grid_constant__ GraphMemory graph, uint32_t n) {
    const uint32_t threads = gridDim.x * blockDim.x;
    const uint64_t n_links = graph.totals->links;
    for (uint32_t i = hep::global_thread(); i < n; i += threads) graph.owners[i] = ~0ull;
    if (n_links > graph.room.links) return;
    for (uint32_t i = hep::global_thread(); i < n_links; i += threads) {
        Link& link = graph.links[i];
        const uint32_t middle = link.middle, outer = link.outer;
        const uint2 own = graph.node_links[middle], inners = graph.node_links[link.inner];
        const uint32_t end = inners.x + inners.y;
        const uint32_t next = itk::first_from(graph.links, inners.x, end, middle);
        const uint32_t next_length = itk::first_from(graph.links, next, end, middle + 1) - next;
        const bool starts_run = i == own.x || graph.links[i - 1].outer != outer;
        if (starts_run)
            link.run_length = itk::first_from(graph.links, i + 1, own.x + own.y, outer + 1) - i;
        link.next = next;
        link.next_length = next_length;
        link.level = next_length == 0;
    }
}

// Finds every level, and lists the heads of each.
//
// Launch:   any shape of whole warps; threads stride over the links.
// Reads:    the links.
// Writes:   each link's level; heads, in no fixed order; adds to totals.
// Assumes:  itk_join_links has run.
// CPU twin: gbts::cpu::Graph::find_levels.
extern "C" __global__ void __launch_bounds__(HIT_BLOCK)
    itk_find_levels(const __grid_constant__ GraphMemory graph, uint32_t min_level) {
    GraphTotals& totals = *graph.totals;
    const uint64_t n_links = totals.links;
    if (n_links > graph.room.links) return;
    uint32_t edges = 0;
    for (uint32_t i = hep::global_thread(); i - hep::lane() < n_links;
         i += gridDim.x * blockDim.x) {
        // Each link's own thread goes first, so that a long run's first finds the rest done.
        if (i < n_links) itk::level_above(graph.links, i, 1);
        const uint32_t length = i < n_links ? graph.links[i].run_length : 0;
        const uint32_t level = length > 0 ? itk::level_above(graph.links, i, length) : 0;
        edges += __popc(__ballot_sync(hep::FULL_WARP, level > 0));
        const uint32_t peers = __match_any_sync(hep::FULL_WARP, level);
        const uint32_t leader = __ffs(peers) - 1;
        uint32_t slot = 0;
        if (hep::lane() == leader && level >= min_level) {
            if (level > totals.levels) atomicMax(&totals.levels, level);
            if (level <= MAX_LEVEL) slot = atomicAdd(&totals.heads[level], __popc(peers));
        }
        slot = __shfl_sync(hep::FULL_WARP, slot, leader) + __popc(peers & hep::lanes_below());
        if (level >= min_level && level <= graph.room.levels && slot < graph.room.heads_per_level) {
            graph.heads[size_t(level - 1) * graph.room.heads_per_level + slot] = i;
        }
    }
    if (hep::lane() == 0 && edges > 0) atomicAdd(&totals.edges, edges);
}
