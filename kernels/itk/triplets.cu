// From sorted hits to the best triplets of each middle hit, in one kernel. A warp takes one middle
// hit at a time; its doublets never leave shared memory unless there are too many.
#include "itk/geometry.cuh"

HEP_SHARED constexpr uint32_t SEED_BLOCK = 128;
// Blocks that fit on a multiprocessor of the larger cards.
HEP_SHARED constexpr uint32_t SEED_BLOCKS_PER_MULTIPROCESSOR = 8;

// The sorted event.
HEP_SHARED struct SortedHits {
    const SpacePoint* points;
    const EventLayer* layers;
    const LayerShape* shapes;
    const uint32_t* cell_starts;
    const float4* positions;
    const uint2* tags;
    uint32_t n_layers;
    uint32_t n_cells;
};

namespace {

constexpr uint32_t ALL_LANES = 0xFFFFFFFF;
constexpr uint32_t WARPS = SEED_BLOCK / 32;
constexpr uint32_t SHARED_DOUBLETS = 128;

// Inner doublets fill `doublets` from the front and outer ones from the back.
struct Scratch {
    Doublet* doublets;
    Triplet* triplets;
    uint32_t capacity;
};

struct DoubletCounts {
    uint32_t inner, outer;
};

// `count` sorted hits from `first` on, continuing at `begin` when they reach `end`.
struct Arc {
    uint32_t first, count, begin, end;
};

__device__ inline uint32_t lane() { return threadIdx.x % 32; }

__device__ inline uint32_t rank_in(uint32_t mask) { return __popc(mask & ((1u << lane()) - 1)); }

template <typename T>
__device__ inline T from_lane(T value, uint32_t source) {
    return __shfl_sync(ALL_LANES, value, source);
}

__device__ inline Arc arc_around(float phi, float reach, const EventLayer& layer,
                                 const uint32_t* cell_starts) {
    const uint32_t* starts = cell_starts + layer.first_cell;
    const int32_t cells = layer.cells;
    const int32_t low = int32_t(floorf((itk::turns(phi) - reach) * float(cells)));
    const int32_t high = int32_t(floorf((itk::turns(phi) + reach) * float(cells))) + 1;
    const uint32_t begin = starts[0], end = starts[cells];
    if (high - low >= cells) return {begin, end - begin, begin, end};
    const uint32_t first = starts[low < 0 ? low + cells : low];
    const uint32_t last = starts[high > cells ? high - cells : high];
    return {first, last - first + (low < 0 || high > cells ? end - begin : 0), begin, end};
}

// Counts all the doublets of `m`. They are intact in `scratch` if they fit.
__device__ inline DoubletCounts find_doublets(const itk::Middle& m, const SortedHits& hits,
                                              const Cuts& cuts, const Scratch& scratch) {
    DoubletCounts counts = {0, 0};
    for (uint32_t first_layer = 0; first_layer < hits.n_layers; first_layer += 32) {
        // Each lane finds the window on one layer; then all lanes search each window together.
        const uint32_t my_layer = first_layer + lane();
        itk::Window my_window = {};
        Arc my_arc = {};
        bool my_barrel = false;
        if (my_layer < hits.n_layers && my_layer != m.layer) {
            const EventLayer layer = hits.layers[my_layer];
            const LayerShape shape = hits.shapes[layer.shape];
            my_barrel = shape.is_barrel;
            my_window = itk::window(m, layer, shape, cuts);
            if (my_window.reach > 0.0f) {
                my_arc = arc_around(m.phi, my_window.reach, layer, hits.cell_starts);
            }
        }
        const uint32_t barrels = __ballot_sync(ALL_LANES, my_barrel);
        for (uint32_t todo = __ballot_sync(ALL_LANES, my_arc.count > 0); todo; todo &= todo - 1) {
            const uint32_t source = __ffs(todo) - 1;
            const bool in_barrel = (barrels >> source) & 1;
            const float low = from_lane(my_window.low, source);
            const float high = from_lane(my_window.high, source);
            const Arc arc = {from_lane(my_arc.first, source), from_lane(my_arc.count, source),
                             from_lane(my_arc.begin, source), from_lane(my_arc.end, source)};
            const float2 tau_range = itk::tau_bounds(m, in_barrel, cuts);
            for (uint32_t done = 0; done < arc.count; done += 32) {
                bool found = false;
                float4 s = {};
                uint2 tag = {};
                if (done + lane() < arc.count) {
                    uint32_t place = arc.first + done + lane();
                    if (place >= arc.end) place -= arc.end - arc.begin;
                    s = __ldg(hits.positions + place);
                    tag = __ldg(hits.tags + place);
                    found =
                        itk::is_compatible(m, s, tag.y, in_barrel, low, high, tau_range, cuts) &&
                        itk::is_short_enough(s.w - m.r, s.z - m.z);
                }
                const bool is_outer = s.w > m.r;
                const uint32_t inners = __ballot_sync(ALL_LANES, found && !is_outer);
                const uint32_t outers = __ballot_sync(ALL_LANES, found && is_outer);
                const uint32_t slot = is_outer
                                          ? scratch.capacity - 1 - counts.outer - rank_in(outers)
                                          : counts.inner + rank_in(inners);
                counts.inner += __popc(inners);
                counts.outer += __popc(outers);
                if (found && counts.inner + counts.outer <= scratch.capacity) {
                    scratch.doublets[slot] = itk::doublet(m, s, tag.x, in_barrel);
                }
            }
        }
    }
    __syncwarp();
    return counts;
}

__device__ inline bool is_confirmed(const Triplet& triplet, const Triplet* rivals, uint32_t n,
                                    const Doublet* outers) {
    for (uint32_t i = 0; i < n; ++i) {
        if (itk::agree(triplet.inverse_pt, rivals[i].inverse_pt) &&
            !itk::on_same_layer(outers[triplet.outer_doublet], outers[rivals[i].outer_doublet])) {
            return true;
        }
    }
    return false;
}

// Lane j holds the j-th best seed so far. Inserts the `offer` of the lane `source`.
__device__ inline void insert(Seed& held, const Seed& offer, uint32_t source) {
    const Seed seed = {offer.inner, offer.middle, from_lane(offer.outer, source),
                       from_lane(offer.quality, source), from_lane(offer.inverse_pt, source)};
    const Seed above = {__shfl_up_sync(ALL_LANES, held.inner, 1), offer.middle,
                        __shfl_up_sync(ALL_LANES, held.outer, 1),
                        __shfl_up_sync(ALL_LANES, held.quality, 1),
                        __shfl_up_sync(ALL_LANES, held.inverse_pt, 1)};
    if (itk::is_better(seed, held)) held = lane() > 0 && itk::is_better(seed, above) ? above : seed;
}

// Returns in lane j the j-th best confirmed triplet, or one whose inner hit is NO_INDEX.
__device__ inline Seed find_triplets(const itk::Middle& m, uint32_t hit, DoubletCounts counts,
                                     const Cuts& cuts, const Scratch& scratch) {
    const Doublet* outers = scratch.doublets + scratch.capacity - counts.outer;
    Seed held = {NO_INDEX, hit, NO_INDEX, itk::UNBOUNDED, 0.0f};
    for (uint32_t i = 0; i < counts.inner; ++i) {
        const Doublet inner = scratch.doublets[i];
        uint32_t n = 0;
        for (uint32_t done = 0; done < counts.outer; done += 32) {
            Triplet triplet = {0.0f, 0.0f, done + lane()};
            const bool fits = triplet.outer_doublet < counts.outer &&
                              itk::fit(m, inner, outers[triplet.outer_doublet], cuts, triplet);
            const uint32_t fitting = __ballot_sync(ALL_LANES, fits);
            if (fits) scratch.triplets[n + rank_in(fitting)] = triplet;
            n += __popc(fitting);
        }
        __syncwarp();
        if (n < 2) continue;
        for (uint32_t done = 0; done < n; done += 32) {
            const float worst = from_lane(held.quality, cuts.seeds_per_middle - 1);
            Seed offer = {inner.partner / 2, hit, NO_INDEX, 0.0f, 0.0f};
            if (done + lane() < n) {
                const Triplet triplet = scratch.triplets[done + lane()];
                if (triplet.quality <= worst &&
                    is_confirmed(triplet, scratch.triplets, n, outers)) {
                    offer.outer = outers[triplet.outer_doublet].partner / 2;
                    offer.quality = triplet.quality;
                    offer.inverse_pt = triplet.inverse_pt;
                }
            }
            uint32_t todo = __ballot_sync(ALL_LANES, offer.outer != NO_INDEX);
            for (; todo; todo &= todo - 1) insert(held, offer, __ffs(todo) - 1);
        }
        __syncwarp();
    }
    return held;
}

// Takes room for `needed` doublets from the spill buffers; the capacity is 0 if they ran out.
__device__ inline Scratch claim(uint32_t needed, const Scratch& spill, Totals* totals) {
    unsigned long long first = 0;
    if (lane() == 0) {
        first = atomicAdd(reinterpret_cast<unsigned long long*>(&totals->spill_needed),
                          static_cast<unsigned long long>(needed));
    }
    first = from_lane(first, 0);
    if (first + needed > spill.capacity) return {nullptr, nullptr, 0};
    return {spill.doublets + first, spill.triplets + first, needed};
}

}  // namespace

// Finds the doublets of each middle hit, pairs them, and keeps the best confirmed triplets.
//
// Launch:   SEED_BLOCK threads a block, any number of blocks; warps stride over the sorted hits.
// Reads:    hits.
// Writes:   seed_counts[hit] and that many of the seeds_per_middle slots from
//           slots[hit * seeds_per_middle], best first; adds to totals. The result is incomplete if
//           totals->spill_needed exceeds spill_capacity, and the same launch then needs just that.
// Assumes:  cell_starts has n_cells + 1 entries; seed_counts is zero; seeds_per_middle <= 32.
// CPU twin: cpu::Searcher::seeds_of, bit for bit.
extern "C" __global__ void __launch_bounds__(SEED_BLOCK, SEED_BLOCKS_PER_MULTIPROCESSOR)
    itk_find_seeds(SortedHits hits, Cuts cuts, Doublet* spill_doublets, Triplet* spill_triplets,
                   uint32_t spill_capacity, Seed* __restrict__ slots,
                   uint32_t* __restrict__ seed_counts, Totals* totals) {
    __shared__ Doublet shared_doublets[WARPS][SHARED_DOUBLETS];
    __shared__ Triplet shared_triplets[WARPS][SHARED_DOUBLETS];
    const uint32_t warp = threadIdx.x / 32;
    const Scratch shared = {shared_doublets[warp], shared_triplets[warp], SHARED_DOUBLETS};
    Scratch own_spill = {nullptr, nullptr, 0};
    uint32_t claimed = 0;
    uint32_t middle_hits = 0;
    unsigned long long inner_doublets = 0, outer_doublets = 0;

    const uint32_t n = hits.cell_starts[hits.n_cells];
    for (uint32_t place = blockIdx.x * WARPS + warp; place < n; place += gridDim.x * WARPS) {
        const uint2 tag = hits.tags[place];
        const SpacePoint point = hits.points[tag.x];
        const LayerShape shape = hits.shapes[hits.layers[point.layer].shape];
        if (!shape.is_middle) continue;
        const itk::Middle m = {point.x,
                               point.y,
                               point.z,
                               itk::radius(point.x, point.y),
                               hep::atan2(point.y, point.x),
                               point.width,
                               tag.y,
                               point.layer,
                               shape.is_barrel != 0};

        const DoubletCounts counts = find_doublets(m, hits, cuts, shared);
        if (counts.inner == 0 || counts.outer == 0) continue;
        middle_hits += 1;
        inner_doublets += counts.inner;
        outer_doublets += counts.outer;
        if (counts.outer < 2) continue;

        const uint32_t doublets = counts.inner + counts.outer;
        Seed seed;
        if (doublets <= SHARED_DOUBLETS) {
            seed = find_triplets(m, tag.x, counts, cuts, shared);
        } else if (doublets > MAX_DOUBLETS_PER_MIDDLE) {
            if (lane() == 0) atomicOr(&totals->too_dense, 1u);
            return;
        } else {
            if (doublets > claimed) {
                claimed = 1u << (32 - __clz(doublets - 1));
                own_spill =
                    claim(claimed, {spill_doublets, spill_triplets, spill_capacity}, totals);
            }
            if (own_spill.capacity == 0) continue;
            find_doublets(m, hits, cuts, own_spill);
            seed = find_triplets(m, tag.x, counts, cuts, own_spill);
        }
        const bool is_kept = lane() < cuts.seeds_per_middle && seed.inner != NO_INDEX;
        const uint32_t kept = __ballot_sync(ALL_LANES, is_kept);
        if (is_kept) slots[tag.x * cuts.seeds_per_middle + lane()] = seed;
        if (kept && lane() == 0) seed_counts[tag.x] = __popc(kept);
    }
    if (lane() == 0 && middle_hits > 0) {
        atomicAdd(&totals->middle_hits, middle_hits);
        atomicAdd(reinterpret_cast<unsigned long long*>(&totals->inner_doublets), inner_doublets);
        atomicAdd(reinterpret_cast<unsigned long long*>(&totals->outer_doublets), outer_doublets);
    }
}
