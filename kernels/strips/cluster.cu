// The three-threshold algorithm.
#include "rows.cuh"

// Clears the tile and loads its modules and slots. Returns the number of its digis.
__device__ __forceinline__ uint32_t begin_tile(Tile& tile, uint32_t first_module,
                                               const Calibration& calibration, const Span* slots) {
    const uint32_t n_modules = min(TILE_MODULES, uint32_t(calibration.n_modules) - first_module);
    const bool has_slot = threadIdx.x < n_modules * MODULE_PAIRS;
    const Span slot = has_slot ? slots[first_module * MODULE_PAIRS + threadIdx.x] : Span{};
    if (threadIdx.x < n_modules * MODULE_APVS) {
        const uint32_t index = threadIdx.x / MODULE_APVS, apv = threadIdx.x % MODULE_APVS;
        const Module module = calibration.modules[first_module + index];
        if (apv == 0) tile.modules[index] = module;
        if (apv * APV_STRIPS < module.n_strips) {
            tile.inverse_gain[index][apv] =
                calibration.inverse_gain[module.first_strip / APV_STRIPS + apv];
        }
    }
    for (uint32_t at = threadIdx.x; at < TILE_POSITIONS / sizeof(uint4); at += CLUSTER_BLOCK) {
        reinterpret_cast<uint4*>(tile.adcs)[at] = uint4{};
    }
    tile.kept.set_own(0);
    tile.seeds.set_own(0);
    tile.covered.set_own(0);
    tile.accepted.set_own(0);
    uint32_t n_digis;
    const uint32_t n_before = hep::block_exclusive_sum(slot.len, n_digis);
    if (threadIdx.x < SEARCHED_SLOTS) {
        tile.digis_before[threadIdx.x] = n_before;
        tile.first_digi[threadIdx.x] = slot.start;
    }
    return n_digis;
}

// Enters the digis that pass the channel threshold. A thread takes several at a time, so that
// their two dependent loads overlap.
__device__ __forceinline__ void keep_digis(Tile& tile, const uint32_t* digis, uint32_t n_digis,
                                           const uint16_t* noise, const Cuts& cuts) {
    constexpr uint32_t AT_ONCE = 4;
    for (uint32_t first = AT_ONCE * (threadIdx.x - hep::lane()) + hep::lane(); first < n_digis;
         first += AT_ONCE * CLUSTER_BLOCK) {
        uint32_t slot[AT_ONCE], digi[AT_ONCE], position[AT_ONCE], noise_word[AT_ONCE];
#pragma unroll
        for (uint32_t i = 0; i < AT_ONCE; ++i) {
            // Past the end, the last digi is loaded again and not used.
            const uint32_t at = min(first + i * hep::WARP, n_digis - 1);
            slot[i] = 0;
#pragma unroll
            for (uint32_t step = SEARCHED_SLOTS / 2; step > 0; step /= 2) {
                if (tile.digis_before[slot[i] + step] <= at) slot[i] += step;
            }
            digi[i] = digis[tile.first_digi[slot[i]] + at - tile.digis_before[slot[i]]];
        }
#pragma unroll
        for (uint32_t i = 0; i < AT_ONCE; ++i) {
            const uint32_t module = slot[i] / MODULE_PAIRS;
            const uint32_t strip = slot[i] % MODULE_PAIRS * CHANNEL_STRIPS + strip_of(digi[i]);
            position[i] = module * MODULE_STRIDE + strip;
            noise_word[i] = __ldg(noise + tile.modules[module].first_strip + strip);
        }
#pragma unroll
        for (uint32_t i = 0; i < AT_ONCE; ++i) {
            if (first + i * hep::WARP >= n_digis) break;
            if (digi[i] & DIGI_REMOVED || noise_word[i] & BAD_STRIP) continue;
            const uint32_t adc = adc_of(digi[i]);
            const float sigma = sigma_of(noise_word[i]);
            if (!reaches(adc, sigma, cuts.channel_threshold)) continue;
            tile.adcs[position[i]] = adc;
            tile.kept.set(position[i]);
            if (reaches(adc, sigma, cuts.seed_threshold)) tile.seeds.set(position[i]);
        }
    }
}

// Covers the kept strips and the gaps that link them, so that each run of bits is a candidate.
__device__ __forceinline__ void link_strips(Tile& tile, const Calibration& calibration,
                                            const Cuts& cuts) {
    const uint64_t own = tile.kept.own();
    atomicOr(&tile.covered.words[2 * threadIdx.x], uint32_t(own));
    atomicOr(&tile.covered.words[2 * threadIdx.x + 1], uint32_t(own >> 32));
    const uint32_t reach = max(cuts.max_holes, cuts.max_bad);
    uint64_t gaps = tile.kept.own_previous() & ~own;
    // With the usual settings, only the few gaps of one strip need a look.
    if (reach <= 1) gaps &= tile.kept.own_next();
    for (; gaps != 0; gaps &= gaps - 1) {
        const uint32_t start = 64 * threadIdx.x + __ffsll(gaps) - 1;
        const ModuleStrips strips(tile, calibration, start);
        const uint32_t limit = min(start + reach + 1, strips.origin + MODULE_STRIPS);
        const uint32_t end = tile.kept.find(true, start, limit);
        if (end >= limit) continue;
        if (end - start > cuts.max_holes) {
            uint32_t at = start;
            while (at < end && strips.is_bad(at - strips.origin)) ++at;
            if (at < end) continue;
        }
        for (uint32_t at = start; at < end; ++at) tile.covered.set(at);
    }
}

// Finds the clusters, and writes them in order of module and position.
//
// A block judges all candidates of its modules, learns from the earlier blocks where its rows
// begin, and writes them there.
//
// Launch:   a block of CLUSTER_BLOCK threads per TILE_MODULES modules, and at least one.
// Reads:    slots[3 per module] and their digis; calibration; scan_state[1 + blocks], zero at
//           launch.
// Writes:   `needed` and clusters.counts, always; the columns, which are complete only if `room`
//           covers the counts; scan_state; zeros to next_scan_state, which saves the next launch a
//           fill.
// Assumes:  a slot's digis have distinct strips inside its module, and ADCs of 8 bits; blocks start
//           in the order of their index, as CUB's scan also assumes.
// CPU twin: cpu::Finder, bit for bit.
//
// Six blocks to a multiprocessor cap the registers at 40; cards with fewer threads ignore that.
extern "C" __global__ void __launch_bounds__(CLUSTER_BLOCK, 6)
    sistrip_cluster(const Span* __restrict__ slots, const uint32_t* __restrict__ digis,
                    Calibration calibration, Cuts cuts, uint64_t* scan_state,
                    uint64_t* next_scan_state, ClustersView clusters, Capacity room,
                    ClusterCounts* needed) {
    __shared__ Tile tile;
    // Not take_tile: it costs a trip to memory, and crowds the busy first tiles onto few
    // processors.
    const uint32_t tile_index = blockIdx.x;
    if (hep::global_thread() <= gridDim.x) next_scan_state[hep::global_thread()] = 0;
    const uint32_t n_digis = begin_tile(tile, tile_index * TILE_MODULES, calibration, slots);
    __syncthreads();
    keep_digis(tile, digis, n_digis, calibration.noise, cuts);
    __syncthreads();
    link_strips(tile, calibration, cuts);
    __syncthreads();

    // Rows are counted in the high half of a word, and amplitudes in the low.
    uint64_t own_total = 0, total;
    const uint64_t starts = tile.covered.own() & ~tile.covered.own_previous();
    for_each_position(starts, [&](bool is_active, uint32_t, uint32_t position) {
        if (!is_active) return;
        const ModuleStrips strips(tile, calibration, position);
        const Span candidate = strips.candidate(position);
        if (!strips.accepts(candidate, cuts)) return;
        tile.accepted.set(position);
        own_total += 1ull << 32 | strips.with_bad_neighbours(candidate, cuts.max_adjacent_bad).len;
    });
    hep::block_exclusive_sum(own_total, total);
    const uint64_t before = hep::sum_of_earlier_tiles(scan_state, tile_index, total);
    const ClusterCounts so_far = {uint32_t((before + total) >> 32), uint32_t(before + total),
                                  cuts.max_extended_size};
    if (tile_index == gridDim.x - 1 && threadIdx.x == 0) {
        *clusters.counts = so_far;
        *needed = so_far;
    }
    if (so_far.n_clusters > room.n_clusters || so_far.n_adcs > room.n_adcs) return;

    uint32_t next_offset = uint32_t(before);
    for_each_position(tile.accepted.own(), [&](bool is_active, uint32_t rank, uint32_t position) {
        const ModuleStrips strips(tile, calibration, position);
        Span span = {};
        if (is_active) {
            span = strips.with_bad_neighbours(strips.candidate(position), cuts.max_adjacent_bad);
        }
        uint32_t n_adcs;
        const uint32_t offset = next_offset + hep::block_exclusive_sum(span.len, n_adcs);
        next_offset += n_adcs;
        write_row(tile, calibration, position, span, uint32_t(before >> 32) + rank, offset,
                  clusters);
    });
}
