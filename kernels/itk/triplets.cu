// From sorted hits to the best triplets of each middle hit, in one kernel. A warp takes one middle
// hit at a time; its doublets never leave shared memory unless there are too many.
#include "itk/doublets.cuh"

HEP_SHARED constexpr uint32_t SEED_BLOCK = 128;
// Blocks that fit on a multiprocessor of the larger cards.
HEP_SHARED constexpr uint32_t SEED_BLOCKS_PER_MULTIPROCESSOR = 6;

// Device memory for the middle hits whose doublets overflow shared memory.
HEP_SHARED struct Spill {
    Doublet* doublets;
    Triplet* triplets;
    uint64_t capacity;
};

namespace itk {

constexpr uint32_t WARPS = SEED_BLOCK / hep::WARP;
constexpr uint32_t SHARED_DOUBLETS = 128;

// Whether any two of the doublets are on different layers, as a confirmation needs.
__device__ inline bool span_layers(const Doublet* outers, uint32_t count) {
    float least = UNBOUNDED, most = -UNBOUNDED;
    bool is_mixed = false;
    for (uint32_t i = hep::lane(); i < count; i += hep::WARP) {
        least = fminf(least, outers[i].depth);
        most = fmaxf(most, outers[i].depth);
        is_mixed |= (outers[i].partner ^ outers[0].partner) & 1;
    }
#pragma unroll
    for (uint32_t step = hep::WARP / 2; step > 0; step /= 2) {
        least = fminf(least, __shfl_xor_sync(hep::FULL_WARP, least, step));
    }
    return lanes_where(is_mixed || most - least >= LAYER_DEPTH);
}

// Fits the inner doublets from `first` to `last` with every outer one. Lists those that pass, by
// inner doublet, and returns their number.
__device__ inline uint32_t fit_pairs(const Middle& m, uint32_t first, uint32_t last,
                                     const Doublet* outers, uint32_t n_outers, const Cuts& cuts,
                                     const Scratch& scratch) {
    const uint32_t inner_step = hep::WARP / n_outers, outer_step = hep::WARP % n_outers;
    uint32_t inner = first + hep::lane() / n_outers, outer = hep::lane() % n_outers;
    uint32_t count = 0;
    for (uint32_t done = 0; done < (last - first) * n_outers; done += hep::WARP) {
        Triplet triplet = {0.0f, 0.0f, uint16_t(inner), uint16_t(outer)};
        const bool fits =
            inner < last && fit(m, scratch.doublets[inner], outers[outer], cuts, triplet);
        const uint32_t fitting = lanes_where(fits);
        if (fits) scratch.triplets[count + rank_in(fitting)] = triplet;
        count += __popc(fitting);
        inner += inner_step;
        outer += outer_step;
        if (outer >= n_outers) {
            outer -= n_outers;
            inner += 1;
        }
    }
    __syncwarp();
    return count;
}

// The triplets of one inner doublet are next to each other in the list.
__device__ inline bool is_confirmed(uint32_t index, const Triplet* triplets, uint32_t count,
                                    const Doublet* outers) {
    const Triplet own = triplets[index];
    for (int32_t step = -1; step <= 1; step += 2) {
        for (uint32_t i = index + step; i < count && triplets[i].inner == own.inner; i += step) {
            if (agree(own.inverse_pt, triplets[i].inverse_pt) &&
                !on_same_layer(outers[own.outer], outers[triplets[i].outer])) {
                return true;
            }
        }
    }
    return false;
}

// Lane j holds the j-th best seed so far. Inserts the `offer` of the lane `source`.
__device__ inline void insert(Seed& held, const Seed& offer, uint32_t source) {
    const auto seed_of = [](const Seed& seed, uint32_t lane) {
        return Seed{from_lane(seed.inner, lane), seed.middle, from_lane(seed.outer, lane),
                    from_lane(seed.quality, lane), from_lane(seed.inverse_pt, lane)};
    };
    const Seed seed = seed_of(offer, source), above = seed_of(held, hep::lane() - 1);
    if (is_better(seed, held)) held = hep::lane() > 0 && is_better(seed, above) ? above : seed;
}

// Returns in lane j the j-th best confirmed triplet, or one whose inner hit is NO_INDEX.
__device__ inline Seed best_triplets(const Middle& m, uint32_t hit, DoubletCounts counts,
                                     const Cuts& cuts, const Scratch& scratch) {
    const Doublet* outers = scratch.doublets + scratch.capacity - counts.outer;
    const Seed none = {NO_INDEX, hit, NO_INDEX, UNBOUNDED, 0.0f};
    Seed held = none;
    if (!span_layers(outers, counts.outer)) return held;
    // As many inner doublets at once as leave room for every pair to pass.
    const uint32_t group = scratch.capacity / counts.outer;
    for (uint32_t first = 0; first < counts.inner; first += group) {
        const uint32_t last = min(first + group, counts.inner);
        const uint32_t count = fit_pairs(m, first, last, outers, counts.outer, cuts, scratch);
        for (uint32_t done = 0; done < count; done += hep::WARP) {
            const uint32_t index = done + hep::lane();
            const float worst = from_lane(held.quality, cuts.seeds_per_middle - 1);
            Seed offer = none;
            if (index < count && scratch.triplets[index].quality <= worst &&
                is_confirmed(index, scratch.triplets, count, outers)) {
                const Triplet triplet = scratch.triplets[index];
                offer = {scratch.doublets[triplet.inner].partner / 2, hit,
                         outers[triplet.outer].partner / 2, triplet.quality, triplet.inverse_pt};
            }
            for (uint32_t todo = lanes_where(offer.inner != NO_INDEX); todo; todo &= todo - 1) {
                insert(held, offer, __ffs(todo) - 1);
            }
        }
        __syncwarp();
    }
    return held;
}

// Takes room for `capacity` doublets. Its pointers are null if the spill buffers ran out.
__device__ inline Scratch claim(uint32_t capacity, const Spill& spill, Totals* totals) {
    uint64_t first = 0;
    if (hep::lane() == 0) first = add_to(totals->spill_needed, capacity);
    first = from_lane(first, 0);
    if (first + capacity > spill.capacity) return {nullptr, nullptr, capacity};
    return {spill.doublets + first, spill.triplets + first, capacity};
}

// Records whether this middle hit is too dense, and tells whether any has been.
__device__ inline bool is_refused(uint32_t doublets, Totals* totals) {
    const bool is_dense = doublets > MAX_DOUBLETS_PER_MIDDLE;
    return lanes_where(hep::lane() == 0 && (atomicOr(&totals->too_dense, is_dense) || is_dense));
}

}  // namespace itk

// Finds the doublets of each middle hit, pairs them, and keeps the best confirmed triplets.
//
// Launch:   SEED_BLOCK threads a block, any number of blocks; warps stride over the sorted hits.
// Reads:    hits.
// Writes:   seed_counts[hit] and that many of the seeds_per_middle slots from
//           slots[hit * seeds_per_middle], best first; adds to totals. The result is incomplete if
//           totals->spill_needed exceeds spill.capacity, and the same launch then needs just that.
// Assumes:  cell_starts has n_cells + 1 entries; seed_counts is zero; seeds_per_middle <= 32.
// CPU twin: cpu::Searcher::seeds_of, bit for bit.
extern "C" __global__ void __launch_bounds__(SEED_BLOCK, SEED_BLOCKS_PER_MULTIPROCESSOR)
    itk_find_seeds(SortedHits hits, Cuts cuts, Spill spill, Seed* __restrict__ slots,
                   uint32_t* __restrict__ seed_counts, Totals* totals) {
    using namespace itk;
    __shared__ Doublet shared_doublets[WARPS][SHARED_DOUBLETS];
    __shared__ Triplet shared_triplets[WARPS][SHARED_DOUBLETS];
    __shared__ uint32_t queues[WARPS][QUEUE_LENGTH];
    const uint32_t warp = threadIdx.x / hep::WARP;
    const Scratch shared = {shared_doublets[warp], shared_triplets[warp], SHARED_DOUBLETS};
    Scratch spilled = {nullptr, nullptr, 0};
    uint32_t middle_hits = 0;
    uint64_t inner_doublets = 0, outer_doublets = 0;

    const uint32_t n = hits.cell_starts[hits.n_cells];
    for (uint32_t place = blockIdx.x * WARPS + warp; place < n; place += gridDim.x * WARPS) {
        const HitTag tag = hits.tags[place];
        const LayerShape shape = hits.shapes[hits.layers[tag.layer].shape];
        if (!shape.is_middle) continue;
        const Middle m = middle(__ldg(hits.positions + place), tag, shape.is_barrel, cuts);

        __syncwarp();  // Other lanes may still be using the last hit's queue and doublets.
        const DoubletCounts counts = DoubletSearch(m, hits, cuts, shared, queues[warp]).run();
        if (counts.inner == 0 || counts.outer == 0) continue;
        middle_hits += 1;
        inner_doublets += counts.inner;
        outer_doublets += counts.outer;

        const uint32_t doublets = counts.inner + counts.outer;
        Seed seed;
        if (doublets <= SHARED_DOUBLETS) {
            seed = best_triplets(m, tag.hit, counts, cuts, shared);
        } else {
            if (is_refused(doublets, totals)) return;
            if (doublets > spilled.capacity) {
                spilled = claim(1u << (32 - __clz(doublets - 1)), spill, totals);
            }
            if (spilled.doublets == nullptr) continue;
            DoubletSearch(m, hits, cuts, spilled, queues[warp]).run();
            seed = best_triplets(m, tag.hit, counts, cuts, spilled);
        }
        const bool is_kept = hep::lane() < cuts.seeds_per_middle && seed.inner != NO_INDEX;
        const uint32_t kept = lanes_where(is_kept);
        if (is_kept) slots[tag.hit * cuts.seeds_per_middle + hep::lane()] = seed;
        if (kept && hep::lane() == 0) seed_counts[tag.hit] = __popc(kept);
    }
    if (hep::lane() == 0 && middle_hits > 0) {
        atomicAdd(&totals->middle_hits, middle_hits);
        add_to(totals->inner_doublets, inner_doublets);
        add_to(totals->outer_doublets, outer_doublets);
    }
}
