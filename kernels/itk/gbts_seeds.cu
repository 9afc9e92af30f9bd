// From candidates to seeds: clone removal, splitting, and the order of the output.
#include "common/scan.cuh"
#include "itk/gbts_cuts.cuh"
#include "itk/sorted.cuh"

// Where the seeds go. There is room for two of each candidate.
HEP_SHARED struct SeedColumns {
    // One more than there are seeds, if there is any.
    uint32_t* offsets;
    uint32_t* hits;
    SeedParameters* parameters;
    GraphTotals* totals;
};

namespace itk {

// A candidate's nodes, less the one at `left_out`.
struct NodeList {
    const uint32_t* nodes;
    uint32_t all, left_out;

    __device__ uint32_t length() const { return all - (left_out != NO_INDEX); }

    __device__ uint32_t operator[](uint32_t index) const {
        return nodes[index + (index >= left_out)];
    }

    __device__ SeedParameters estimate(const float4* positions, float quality,
                                       const GraphCuts& cuts) const {
        const NodeList& list = *this;
        return itk::estimate(positions[list[0]], positions[list[length() / 2]],
                             positions[list[length() - 1]], quality, cuts.pt_per_diameter);
    }

    __device__ float inverse_diameter(const float4* positions) const {
        const NodeList& list = *this;
        return Circle(positions[list[0]], positions[list[length() / 2]],
                      positions[list[length() - 1]])
            .inverse_diameter();
    }
};

// Whether leaving out a node changes the curvature so much that one of them is in doubt.
__device__ inline bool is_split(const uint32_t* nodes, uint32_t n, const float4* positions) {
    if (n < 4 || n > 5 || is_beyond(SPLIT_TAU, positions[nodes[n - 2]], positions[nodes[n - 1]])) {
        return false;
    }
    const float a = NodeList{nodes, n, NO_INDEX}.inverse_diameter(positions);
    const float b = NodeList{nodes, n, 0}.inverse_diameter(positions);
    const float c = NodeList{nodes, n, n / 2}.inverse_diameter(positions);
    return fabsf(a - b) >= 7.0e-6f || fabsf(a - c) >= 7.0e-6f || fabsf(b - c) >= 7.0e-6f;
}

}  // namespace itk

// Drafts one seed, or two, of each candidate that owns enough of its nodes.
//
// Launch:   any shape; threads stride over the candidates.
// Reads:    hits.positions, candidates and their nodes, owners.
// Writes:   drafts and draft_keys, in no fixed order; adds to totals.
// Assumes:  every candidate has bid for its nodes.
// CPU twin: gbts::cpu::select, bit for bit.
extern "C" __global__ void __launch_bounds__(HIT_BLOCK)
    itk_remove_clones(const __grid_constant__ SortedHits hits,
                      const __grid_constant__ GraphMemory graph,
                      const __grid_constant__ GraphCuts cuts) {
    using namespace itk;
    GraphTotals& totals = *graph.totals;
    const uint32_t n_candidates = uint32_t(totals.candidates);
    if (n_candidates > graph.room.candidates ||
        totals.candidates >> 32 > graph.room.candidate_nodes) {
        return;
    }
    for (uint32_t i = hep::global_thread(); i < n_candidates; i += gridDim.x * blockDim.x) {
        const Candidate candidate = graph.candidates[i];
        const uint32_t* nodes = graph.candidate_nodes + candidate.first_node;
        const uint32_t n = candidate.nodes;
        uint32_t lost = 0;
        for (uint32_t k = 0; k < n; ++k) lost += graph.owners[nodes[k]] != candidate.rank;
        if (100 * lost > (candidate.rank < TRIPLET_RANK ? 49 * n : 0)) continue;
        const uint32_t parts = is_split(nodes, n, hits.positions) ? 2 : 1;
        for (uint32_t part = 0; part < parts; ++part) {
            const NodeList list = {nodes, n, parts == 1 ? NO_INDEX : part * (n / 2)};
            const SeedParameters parameters =
                list.estimate(hits.positions, quality_of(candidate.rank, cuts), cuts);
            if (!is_in_region(parameters, cuts)) continue;
            const uint32_t slot = atomicAdd(&totals.seeds, 1u);
            atomicAdd(&totals.seed_hits, list.length());
            graph.drafts[slot] = {candidate.first_node, list.left_out, parameters};
            graph.draft_keys[slot] = {candidate.rank, part, list.length()};
        }
    }
}

// Writes each seed at its place, which it finds by counting the better ones; and a copy of the
// totals.
//
// Launch:   HIT_BLOCK threads a block, any number of blocks; warps stride over the drafts.
// Reads:    hits.tags, drafts, draft_keys, the candidates' nodes, totals.
// Writes:   out, for totals->seeds seeds.
// CPU twin: gbts::cpu::select.
extern "C" __global__ void __launch_bounds__(HIT_BLOCK)
    itk_write_seeds(const __grid_constant__ SortedHits hits,
                    const __grid_constant__ GraphMemory graph, SeedColumns out) {
    using namespace itk;
    for (uint32_t word = hep::global_thread(); word < sizeof(GraphTotals) / 4;
         word += gridDim.x * blockDim.x) {
        reinterpret_cast<uint32_t*>(out.totals)[word] =
            reinterpret_cast<uint32_t*>(graph.totals)[word];
    }
    const uint32_t n = graph.totals->seeds;
    constexpr uint32_t WARPS = HIT_BLOCK / hep::WARP, TILE = 8 * HIT_BLOCK;
    __shared__ DraftKey tile[TILE];
    for (uint32_t first = blockIdx.x * WARPS; first < n; first += gridDim.x * WARPS) {
        const uint32_t i = min(first + threadIdx.x / hep::WARP, n - 1);
        const DraftKey own = graph.draft_keys[i];
        const Draft draft = graph.drafts[i];
        const NodeList list = {graph.candidate_nodes + draft.first_node, 0, draft.left_out};
        uint32_t place = 0, offset = 0;
        for (uint32_t done = 0; done < n; done += TILE) {
            __syncthreads();
#pragma unroll
            for (uint32_t j = 0; j < TILE; j += HIT_BLOCK) {
                tile[j + threadIdx.x] = graph.draft_keys[min(done + j + threadIdx.x, n - 1)];
            }
            __syncthreads();
#pragma unroll 4
            for (uint32_t j = hep::lane(); j < min(n - done, TILE); j += hep::WARP) {
                const DraftKey other = tile[j];
                const bool is_better = other.rank < own.rank + (other.part < own.part);
                place += is_better;
                offset += is_better ? other.nodes : 0;
            }
        }
        if (first + threadIdx.x / hep::WARP >= n) continue;
        place = hep::warp_sum(place);
        offset = hep::warp_sum(offset);
        for (uint32_t k = hep::lane(); k < own.nodes; k += hep::WARP) {
            out.hits[offset + k] = hits.tags[list[k]].hit;
        }
        if (hep::lane() < sizeof(SeedParameters) / 4) {
            reinterpret_cast<float*>(out.parameters + place)[hep::lane()] =
                reinterpret_cast<const float*>(&graph.drafts[i].parameters)[hep::lane()];
        }
        if (hep::lane() == 0) {
            out.offsets[place + 1] = offset + own.nodes;
            if (place == 0) out.offsets[0] = 0;
        }
    }
}
