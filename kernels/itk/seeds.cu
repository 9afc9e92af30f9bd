// The second confirmation, and the packing of the seeds that remain.
#include "common/scan.cuh"
#include "itk/estimate.cuh"

namespace {

__device__ inline uint32_t contains(const Seed& seed, uint32_t hit) {
    return hit == seed.inner || hit == seed.middle || hit == seed.outer;
}

__device__ inline uint32_t supports(const Seed& other, const Seed& seed) {
    const uint32_t shared =
        contains(seed, other.inner) + contains(seed, other.middle) + contains(seed, other.outer);
    return shared == 2 && itk::agree(seed.inverse_pt, other.inverse_pt);
}

}  // namespace

// Chains together the seeds that have the same inner hit, in no particular order.
//
// Launch:   one thread per middle hit.
// Reads:    seed_counts[n], the used slots.
// Writes:   heads[hit], the first slot of a chain; next[slot], for each used slot.
// Assumes:  heads is all NO_INDEX.
// CPU twin: cpu::confirm.
extern "C" __global__ void __launch_bounds__(HIT_BLOCK)
    itk_chain_seeds(const Seed* __restrict__ slots, const uint32_t* __restrict__ seed_counts,
                    uint32_t* __restrict__ heads, uint32_t* __restrict__ next,
                    uint32_t seeds_per_middle, uint32_t n) {
    const uint32_t hit = hep::global_thread();
    if (hit >= n) return;
    for (uint32_t i = 0; i < seed_counts[hit]; ++i) {
        const uint32_t slot = hit * seeds_per_middle + i;
        next[slot] = atomicExch(&heads[slots[slot].inner], slot);
    }
}

// Keeps the seeds that lie in barrels alone, or share two hits with two seeds of like pT.
//
// Launch:   one thread per middle hit.
// Reads:    points, layers, shapes, seed_counts[n], the used slots, heads, next.
// Writes:   kept_counts[n], and that many kept_slots of each hit, in their old order.
// Assumes:  itk_chain_seeds has run.
// CPU twin: cpu::confirm.
extern "C" __global__ void __launch_bounds__(HIT_BLOCK)
    itk_confirm_seeds(Points points, const EventLayer* __restrict__ layers,
                      const LayerShape* __restrict__ shapes, const Seed* __restrict__ slots,
                      const uint32_t* __restrict__ seed_counts, const uint32_t* __restrict__ heads,
                      const uint32_t* __restrict__ next, Seed* __restrict__ kept_slots,
                      uint32_t* __restrict__ kept_counts, uint32_t seeds_per_middle, uint32_t n) {
    const uint32_t middle = hep::global_thread();
    if (middle >= n) return;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < seed_counts[middle]; ++i) {
        const Seed seed = slots[middle * seeds_per_middle + i];
        const uint32_t own_hits[3] = {seed.inner, seed.middle, seed.outer};
        uint32_t in_barrel = 0, support = 0;
        // A seed that shares two hits has one of them as its middle hit or, if not, as its inner.
#pragma unroll
        for (const uint32_t hit : own_hits) {
            in_barrel += shapes[layers[points.layer[hit]].shape].is_barrel;
            for (uint32_t j = 0; j < seed_counts[hit]; ++j) {
                support += supports(slots[hit * seeds_per_middle + j], seed);
            }
            for (uint32_t slot = heads[hit]; slot != NO_INDEX && support < 2; slot = next[slot]) {
                if (!contains(seed, slots[slot].middle)) support += supports(slots[slot], seed);
            }
        }
        if (in_barrel == 3 || support >= 2) kept_slots[middle * seeds_per_middle + kept++] = seed;
    }
    kept_counts[middle] = kept;
}

// Lists the seeds by middle hit, without gaps, and estimates their tracks.
//
// Launch:   one thread per middle hit.
// Reads:    points, seed_counts[n], the used slots; scan_state[1 + blocks].
// Writes:   totals->seeds, and that many seeds; scan_state.
// Assumes:  scan_state is zero.
// CPU twin: cpu::Workspace::run.
extern "C" __global__ void __launch_bounds__(HIT_BLOCK)
    itk_pack_seeds(Points points, const Seed* __restrict__ slots,
                   const uint32_t* __restrict__ seed_counts, uint64_t* scan_state,
                   TripletRecord* __restrict__ seeds, Totals* __restrict__ totals,
                   float pt_per_diameter, uint32_t seeds_per_middle, uint32_t n) {
    const uint32_t tile = hep::take_tile(scan_state);
    const uint32_t hit = tile * HIT_BLOCK + threadIdx.x;
    const uint32_t count = hit < n ? seed_counts[hit] : 0;
    uint32_t tile_total;
    uint32_t start = hep::block_exclusive_sum(count, tile_total);
    start += uint32_t(hep::sum_of_earlier_tiles(scan_state, tile, tile_total));
    const auto at = [&](uint32_t index) { return itk::position(points, index); };
    for (uint32_t i = 0; i < count; ++i) {
        const Seed seed = slots[hit * seeds_per_middle + i];
        SeedParameters parameters =
            itk::estimate(at(seed.inner), at(hit), at(seed.outer), seed.quality, pt_per_diameter);
        parameters.pt = itk::signed_pt(seed.inverse_pt);
        seeds[start + i] = {{seed.inner, hit, seed.outer}, parameters};
    }
    if (hit == n - 1) totals->seeds = start + count;
}
