// From the graph to candidates: the best branch of each head, and the triplets.
#include "common/scan.cuh"
#include "itk/gbts_filter.cuh"
#include "itk/sorted.cuh"

HEP_SHARED constexpr uint32_t WALK_BLOCK = 128;
// Blocks that fit on a multiprocessor of the larger cards.
HEP_SHARED constexpr uint32_t WALK_BLOCKS_PER_MULTIPROCESSOR = 6;

namespace itk {

// A warp's depth-first search below one head. The lanes start together and part at each fork, so a
// tree of up to 32 branches takes about as long as one.
class Walk {
   public:
    // This lane's best complete branch: its score, or 0 without one, and its links from the head
    // on.
    float best_score = 0.0f;
    uint32_t best_length = 0;
    // The filter steps that no lower lane also made.
    uint32_t steps = 0;

    struct Memory {
        uint32_t best[MAX_LEVEL];
        // For each link of the branch in hand: the end of its run, and the gap to this lane's next.
        uint32_t path[MAX_LEVEL], ends[MAX_LEVEL];
        uint8_t strides[MAX_LEVEL];
    };

    __device__ Walk(const SortedHits& hits, const Link* links, const GraphCuts& cuts,
                    uint32_t level, Memory& memory)
        : hits(hits), links(links), cuts(cuts), level(level), memory(memory) {}

    __device__ __forceinline__ void run(uint32_t head) {
        const Link top = links[head];
        prefetch(head, top.run_length);
        const float4 second = __ldg(hits.positions + top.middle);
        Filter start(__ldg(hits.positions + top.outer), top.barrels & 4, second);
        if (!start.add(second, top.barrels & 2, cuts)) return;
        Filter filter = start;
        // This lane is number `rank` of the `crowd` that have come this way.
        uint32_t rank = hep::lane(), crowd = hep::WARP;
        uint32_t depth = 0, link = head, end = head + top.run_length;
        while (true) {
            const uint32_t forks = count_open(link, end, depth);
            const uint32_t stride = crowd;
            if (forks == 0) {
                if (rank == 0) offer(filter.score, depth);
                link = end;
            } else {
                const uint32_t pick = forks == 1 ? 0 : rank % forks;
                if (end - link > forks) {
                    link = skip_open(link, end, depth, pick);
                } else {
                    link += pick;
                }
                if (pick + crowd >= forks) end = link + 1;
                if (forks > 1) crowd = (crowd - pick + forks - 1) / forks, rank /= forks;
            }
            for (uint32_t gap = stride;; link = skip_open(link + 1, end, depth, gap - 1)) {
                if (link == end) {
                    do {
                        if (depth-- == 0) return;
                        end = memory.ends[depth];
                        gap = memory.strides[depth];
                        link = skip_open(memory.path[depth] + 1, end, depth, gap - 1);
                    } while (link == end);
                    rank = 0, crowd = 1;
                    filter = start;
                    for (uint32_t i = 0; i < depth; ++i) add(filter, memory.path[i]);
                }
                steps += rank == 0;
                if (steps > MAX_STEPS_PER_HEAD) return;
                Filter trial = filter;
                const uint32_t next = links[link].next, next_length = links[link].next_length;
                prefetch(next, next_length);
                if (!add(trial, link)) continue;
                filter = trial;
                memory.path[depth] = link, memory.ends[depth] = end, memory.strides[depth] = gap;
                depth += 1;
                link = next, end = next + next_length;
                break;
            }
        }
    }

    // The hit that the best branch has after `depth` links, plus 1; 0 past its end.
    __device__ uint32_t best_hit(uint32_t depth) const {
        return depth < best_length ? hit_of(memory.best[depth]) + 1 : 0;
    }

   private:
    const SortedHits& hits;
    const Link* links;
    const GraphCuts& cuts;
    const uint32_t level;
    Memory& memory;

    // Has the start of a run arrive while the filter works.
    __device__ void prefetch(uint32_t first, uint32_t length) const {
#pragma unroll
        for (uint32_t k = 0; k < 4; ++k) {
            if (k < length) asm volatile("prefetch.global.L1 [%0];" ::"l"(&links[first + k].level));
        }
    }

    __device__ uint32_t hit_of(uint32_t link) const { return hits.tags[links[link].inner].hit; }

    __device__ __forceinline__ bool add(Filter& filter, uint32_t link) const {
        return filter.add(__ldg(hits.positions + links[link].inner), links[link].barrels & 1, cuts);
    }

    // What the heads of this level remove meanwhile does not count.
    __device__ bool is_open(uint32_t link, uint32_t depth) const {
        return (links[link].level + depth + 1 == level) & (links[link].inner_removed_by <= level);
    }

    __device__ uint32_t count_open(uint32_t link, uint32_t end, uint32_t depth) const {
        uint32_t count = 0;
        for (; link < end; ++link) count += is_open(link, depth);
        return count;
    }

    // The open link that follows `count` others, or `end`.
    __device__ uint32_t skip_open(uint32_t link, uint32_t end, uint32_t depth,
                                  uint32_t count) const {
        while (link < end && !(is_open(link, depth) && count-- == 0)) ++link;
        return link;
    }

    // Ties go to the lower hits, from the outside in.
    __device__ void offer(float score, uint32_t length) {
        if (length + 1 < cuts.min_level || score < best_score) return;
        if (score == best_score) {
            uint32_t depth = 0;
            while (memory.path[depth] == memory.best[depth]) ++depth;
            if (hit_of(memory.path[depth]) > hit_of(memory.best[depth])) return;
        }
        best_score = score;
        best_length = length;
        for (uint32_t i = 0; i < length; ++i) memory.best[i] = memory.path[i];
    }
};

__device__ inline uint32_t warp_min(uint32_t value) {
#pragma unroll
    for (uint32_t step = hep::WARP / 2; step > 0; step /= 2) {
        value = min(value, __shfl_xor_sync(hep::FULL_WARP, value, step));
    }
    return value;
}

// The lane with the best branch of all, as a mask, which is empty if there is none.
__device__ inline uint32_t best_lane(const Walk& walk) {
    uint32_t key = ~__float_as_uint(walk.best_score);
    uint32_t lanes = lanes_where((key == warp_min(key)) & (walk.best_length > 0));
    for (uint32_t depth = 0; lanes & (lanes - 1); ++depth) {
        key = (lanes >> hep::lane()) & 1 ? walk.best_hit(depth) : NO_INDEX;
        lanes = lanes_where(key == warp_min(key));
    }
    return lanes;
}

// Lists a candidate, and returns where its nodes go, or null if there is no room.
__device__ inline uint32_t* add_candidate(const GraphMemory& graph, uint64_t rank, uint32_t nodes) {
    const uint64_t old = add_to(graph.totals->candidates, uint64_t(nodes) << 32 | 1);
    const uint32_t index = uint32_t(old), first = old >> 32;
    if (index >= graph.room.candidates || uint64_t(first) + nodes > graph.room.candidate_nodes) {
        return nullptr;
    }
    graph.candidates[index] = {rank, first, nodes};
    return graph.candidate_nodes + first;
}

__device__ inline void bid(const GraphMemory& graph, uint32_t node, uint64_t rank) {
    atomicMin(reinterpret_cast<unsigned long long*>(graph.owners + node), rank);
}

// Marks the inner edge of a link as removed: in its own run, and in every link that leads to it.
__device__ inline void remove_inner_edge(const GraphMemory& graph, const Link& link, uint32_t level,
                                         uint32_t first_lane, uint32_t lanes) {
    if (link.next_length > 0 && first_lane == 0) graph.links[link.next].outer_removed_by = level;
    const uint2 range = graph.node_links[link.middle];
    for (uint32_t i = range.x + first_lane; i < range.x + range.y; i += lanes) {
        if (graph.links[i].inner == link.inner) graph.links[i].inner_removed_by = level;
    }
}

}  // namespace itk

// Makes a candidate of each head of one level, bids for its nodes, and removes its edges if it is a
// forward one.
//
// Launch:   WALK_BLOCK threads a block, any number of blocks; warps stride over the heads.
// Reads:    hits, the links, node_links, the heads of `level`.
// Writes:   candidates and their nodes, in no fixed order; owners; the links' removal marks; adds
// to
//           totals.
// Assumes:  itk_find_levels has run, and this kernel for every higher level; level <= room.levels.
// CPU twin: gbts::cpu::extract, bit for bit.
extern "C" __global__ void __launch_bounds__(WALK_BLOCK, WALK_BLOCKS_PER_MULTIPROCESSOR)
    itk_walk_heads(const __grid_constant__ SortedHits hits,
                   const __grid_constant__ GraphMemory graph,
                   const __grid_constant__ GraphCuts cuts, uint32_t level) {
    using namespace itk;
    constexpr uint32_t WARPS = WALK_BLOCK / hep::WARP;
    constexpr uint32_t LANES_PER_EDGE = 4;
    __shared__ uint32_t branches[WARPS][MAX_LEVEL];
    uint32_t* branch = branches[threadIdx.x / hep::WARP];
    GraphTotals& totals = *graph.totals;
    const uint32_t n_heads = totals.heads[level];
    if (n_heads > graph.room.heads_per_level || totals.levels > graph.room.levels) return;
    Walk::Memory memory;
    for (uint32_t i = hep::global_thread() / hep::WARP; i < n_heads; i += gridDim.x * WARPS) {
        const uint32_t head = graph.heads[size_t(level - 1) * graph.room.heads_per_level + i];
        const Link top = graph.links[head];
        if (top.outer_removed_by > level) continue;
        Walk walk(hits, graph.links, cuts, level, memory);
        walk.run(head);
        if (lanes_where(walk.steps > FEW_STEPS / hep::WARP)) {
            const uint32_t steps = hep::warp_sum(walk.steps);
            const uint64_t cost = steps > MAX_STEPS_PER_HEAD ? MAX_STEPS + 1 : steps;
            const bool counts = hep::lane() == 0 && steps > FEW_STEPS;
            if (lanes_where(counts && add_to(totals.steps, cost) + cost > MAX_STEPS)) return;
        }
        const uint32_t winner = best_lane(walk);
        if (winner == 0) continue;
        const uint32_t length = from_lane(walk.best_length, __ffs(winner) - 1);
        const float score = from_lane(walk.best_score, __ffs(winner) - 1);
        __syncwarp();  // Other lanes may still be reading the last head's branch.
        if ((winner >> hep::lane()) & 1) {
            for (uint32_t depth = 0; depth < length; ++depth) branch[depth] = memory.best[depth];
        }
        __syncwarp();

        const uint64_t rank =
            rank_of(score, length + 2, hits.tags[top.outer].hit, hits.tags[top.middle].hit, cuts);
        uint32_t* nodes = hep::lane() == 0 ? add_candidate(graph, rank, length + 2) : nullptr;
        if (is_beyond(REMOVAL_TAU, hits.positions[top.middle], hits.positions[top.outer])) {
            for (uint32_t depth = hep::lane() / LANES_PER_EDGE; depth < length;
                 depth += hep::WARP / LANES_PER_EDGE) {
                remove_inner_edge(graph, graph.links[branch[depth]], level,
                                  hep::lane() % LANES_PER_EDGE, LANES_PER_EDGE);
            }
        }
        nodes = reinterpret_cast<uint32_t*>(from_lane(reinterpret_cast<uint64_t>(nodes), 0));
        for (uint32_t k = hep::lane(); k < length + 2; k += hep::WARP) {
            const uint32_t node = k < length    ? graph.links[branch[length - 1 - k]].inner
                                  : k == length ? top.middle
                                                : top.outer;
            bid(graph, node, rank);
            if (nodes != nullptr) nodes[k] = node;
        }
    }
}

// Makes a candidate of each edge's best link, if that is all that a track could have left, and no
// longer candidate has any of its nodes.
//
// Launch:   any shape; threads stride over the links.
// Reads:    hits, graph.layers, the links, owners.
// Writes:   candidates and their nodes, in no fixed order; owners; adds to totals.
// Assumes:  itk_walk_heads has run for every level.
// CPU twin: gbts::cpu::triplets, bit for bit.
extern "C" __global__ void __launch_bounds__(HIT_BLOCK)
    itk_add_triplets(const __grid_constant__ SortedHits hits,
                     const __grid_constant__ GraphMemory graph,
                     const __grid_constant__ GraphCuts cuts) {
    using namespace itk;
    const uint64_t n_links = graph.totals->links;
    if (n_links > graph.room.links) return;
    const auto is_free = [&](uint32_t node) { return graph.owners[node] >= TRIPLET_RANK; };
    for (uint32_t i = hep::global_thread(); i < n_links; i += gridDim.x * blockDim.x) {
        const Link top = graph.links[i];
        if (top.run_length == 0 || !is_free(top.middle) || !is_free(top.outer)) continue;
        const float4 middle = hits.positions[top.middle], outer = hits.positions[top.outer];
        const float tau = (outer.z - middle.z) / (outer.w - middle.w);
        const float z0 = middle.z - middle.w * tau;
        uint32_t crossed = 0;
        for (uint32_t layer = 0; layer < hits.n_layers && crossed <= 3; ++layer) {
            crossed += graph.layers[layer].is_connected &&
                       crosses(z0, tau, hits.shapes[hits.layers[layer].shape]);
        }
        if (crossed > 3) continue;
        Filter start(outer, top.barrels & 4, middle);
        if (!start.add(middle, top.barrels & 2, cuts)) continue;
        float best_score = 0.0f;
        uint32_t best = NO_INDEX;
        for (uint32_t link = i; link < i + top.run_length; ++link) {
            const uint32_t node = graph.links[link].inner;
            const float4 inner = hits.positions[node];
            Filter filter = start;
            if (!is_free(node) || !is_clean_triplet(inner, middle, outer, cuts) ||
                !filter.add(inner, graph.links[link].barrels & 1, cuts)) {
                continue;
            }
            if (filter.score > best_score ||
                (filter.score == best_score && hits.tags[node].hit < hits.tags[best].hit)) {
                best_score = filter.score;
                best = node;
            }
        }
        if (best == NO_INDEX) continue;
        const uint64_t rank = TRIPLET_RANK | rank_of(best_score, 3, hits.tags[top.outer].hit,
                                                     hits.tags[top.middle].hit, cuts);
        uint32_t* nodes = add_candidate(graph, rank, 3);
        const uint32_t own_nodes[3] = {best, top.middle, top.outer};
#pragma unroll
        for (uint32_t k = 0; k < 3; ++k) {
            bid(graph, own_nodes[k], rank);
            if (nodes != nullptr) nodes[k] = own_nodes[k];
        }
    }
}
