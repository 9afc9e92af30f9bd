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

// The level of a link's inner edge. Any thread may work out any level and leave it for the others,
// so none waits. Returns more than MAX_LEVEL for a chain that is too long.
__device__ inline uint32_t level_of(Link* links, uint32_t link) {
    const auto known = [&](uint32_t index)->volatile uint8_t& { return links[index].level; };
    uint32_t parents[MAX_LEVEL];
    uint32_t depth = 0;
    uint32_t level = known(link);
    while (level == 0 || depth > 0) {
        if (level != 0) link = parents[--depth];
        const uint32_t first = links[link].next, end = first + links[link].next_length;
        uint32_t unknown = NO_INDEX;
        level = 1;
        for (uint32_t child = first; child < end; ++child) {
            const uint32_t below = known(child);
            if (below == 0) unknown = child;
            level = max(level, below + 1);
        }
        if (level > MAX_LEVEL || depth == MAX_LEVEL) return MAX_LEVEL + 1;
        if (unknown == NO_INDEX) {
            known(link) = level;
        } else {
            parents[depth++] = link;
            link = unknown;
            level = 0;
        }
    }
    return level;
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
    for (uint32_t i = hep::global_thread(); i - hep::lane() < n_links;
         i += gridDim.x * blockDim.x) {
        uint32_t level = 0;
        if (i < n_links) {
            // Each link's own thread goes first, so that a long run's first finds the rest done.
            const uint32_t own = itk::level_of(graph.links, i);
            const uint32_t end = i + graph.links[i].run_length;
            if (i < end) level = own + 1;
            for (uint32_t link = i + 1; link < end; ++link) {
                level = max(level, itk::level_of(graph.links, link) + 1);
            }
        }
        level = min(level, MAX_LEVEL + 1);
        const uint32_t edges = __ballot_sync(hep::FULL_WARP, level > 0);
        if (hep::lane() == 0) atomicAdd(&totals.edges, __popc(edges));
        const uint32_t peers = __match_any_sync(hep::FULL_WARP, level);
        const uint32_t leader = __ffs(peers) - 1;
        uint32_t slot = 0;
        if (hep::lane() == leader && level >= min_level) {
            atomicMax(&totals.levels, level);
            if (level <= MAX_LEVEL) slot = atomicAdd(&totals.heads[level], __popc(peers));
        }
        slot = __shfl_sync(hep::FULL_WARP, slot, leader) + __popc(peers & hep::lanes_below());
        if (level >= min_level && level <= graph.room.levels && slot < graph.room.heads_per_level) {
            graph.heads[size_t(level - 1) * graph.room.heads_per_level + slot] = i;
        }
    }
}
