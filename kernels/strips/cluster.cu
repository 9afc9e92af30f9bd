// The three-threshold algorithm.
#include "clusters.cuh"
#include "common/math.cuh"
#include "tile.cuh"

// The settings of clustering, as Rust's Settings describes them.
HEP_SHARED struct Cuts {
    float channel_threshold;
    float seed_threshold;
    float cluster_threshold;
    float min_charge;
    uint32_t max_holes;
    uint32_t max_bad;
    uint32_t max_adjacent_bad;
    uint32_t max_size;
    uint32_t max_extended_size;  // With the added bad strips.
};

// The conditions on the device.
HEP_SHARED struct Calibration {
    const Module* modules;
    const uint16_t* noise;      // Per strip.
    const float* inverse_gain;  // Per APV.
    uint64_t n_modules;
};

__device__ __forceinline__ float sigma_of(uint32_t noise_word) { return float(noise_word) * 0.1f; }

// `adc >= trunc(sigma * threshold)`, at any size of the product.
__device__ __forceinline__ bool reaches(uint32_t adc, float sigma, float threshold) {
    return float(adc + 1) > sigma * threshold;
}

// The strips that a walk along a cluster takes at once. Most clusters need one step.
constexpr uint32_t STEP = 4;

// One module of the tile, addressed by strip.
struct ModuleStrips {
    const Tile& tile;
    uint32_t index;
    uint32_t origin;  // The position of strip 0.
    const uint16_t* noise;

    __device__ __forceinline__ ModuleStrips(const Tile& tile, const Calibration& calibration,
                                            uint32_t position)
        : tile(tile),
          index(position / MODULE_STRIDE),
          origin(index * MODULE_STRIDE),
          noise(calibration.noise + tile.modules[index].first_strip) {}

    __device__ __forceinline__ const Module& module() const { return tile.modules[index]; }

    // Strips outside the module, such as -1 wrapped around, are not bad.
    __device__ __forceinline__ bool is_bad(uint32_t strip) const {
        return strip < module().n_strips && __ldg(noise + strip) & BAD_STRIP;
    }

    // The saturation codes 254 and 255 stay; other ADCs are scaled, rounded and saturated.
    __device__ __forceinline__ uint32_t amplitude(uint32_t strip) const {
        const uint32_t adc = tile.adcs[origin + strip];
        const float scaled = float(adc) * tile.inverse_gain[index][strip / APV_STRIPS] + 0.5f;
        return adc > 253 ? adc : scaled >= 1023.0f ? 255 : uint32_t(fminf(scaled, 254.0f));
    }

    // The strips of the candidate that begins at a position.
    __device__ __forceinline__ Span candidate(uint32_t position) const {
        return {position - origin, tile.covered.find(false, position, TILE_POSITIONS) - position};
    }

    __device__ __forceinline__ Span with_bad_neighbours(Span strips, uint32_t most) const {
        uint32_t left = 0, right = 0;
        while (left < most && is_bad(strips.start - left - 1)) ++left;
        while (right < most && is_bad(strips.start + strips.len + right)) ++right;
        return {strips.start - left, left + strips.len + right};
    }

    __device__ __forceinline__ bool accepts(Span strips, const Cuts& cuts) const {
        if (strips.len > cuts.max_size) return false;
        const uint32_t end = strips.start + strips.len;
        uint32_t adc_sum = 0;
        float variance = 0.0f;
        uint32_t seeds = 0;
        for (uint32_t first = strips.start; first < end; first += 32) {
            const uint32_t inside = ~0u >> (32 - min(end - first, 32u));
            seeds |= tile.seeds.window(origin + first) & inside;
            const uint8_t* adcs = tile.adcs + origin + first;
            const uint16_t* words = noise + first;
            // In strip order, as the rounding of the variance requires.
#pragma unroll 1
            for (uint32_t kept = tile.kept.window(origin + first) & inside; kept != 0;
                 kept >>= STEP, adcs += STEP, words += STEP) {
                uint32_t word[STEP];
#pragma unroll
                for (uint32_t i = 0; i < STEP; ++i) word[i] = kept >> i & 1 ? __ldg(words + i) : 0;
#pragma unroll
                for (uint32_t i = 0; i < STEP; ++i) {
                    if (kept >> i & 1) adc_sum += adcs[i];
                    variance += sigma_of(word[i]) * sigma_of(word[i]);
                }
            }
        }
        const float least_square = variance * (cuts.cluster_threshold * cuts.cluster_threshold);
        if (seeds == 0 || least_square > float(adc_sum) * float(adc_sum)) return false;
        if (cuts.min_charge <= 0.0f) return true;
        uint32_t charge = 0;
        for (uint32_t strip = strips.start; strip < end; ++strip) charge += amplitude(strip);
        return float(charge) * module().inverse_thickness > cuts.min_charge;
    }
};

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

__device__ __forceinline__ void write_row(const ModuleStrips& strips, Span span, uint32_t row,
                                          uint32_t adc_offset, const ClustersView& clusters) {
    uint32_t charge = 0, moment = 0;
    uint8_t* out = clusters.adcs + adc_offset;
#pragma unroll 1
    for (uint32_t first = 0; first < span.len; first += STEP, out += STEP) {
        uint32_t amplitude[STEP];
#pragma unroll
        for (uint32_t i = 0; i < STEP; ++i) amplitude[i] = strips.amplitude(span.start + first + i);
#pragma unroll
        for (uint32_t i = 0; i < STEP; ++i) {
            const bool is_inside = first + i < span.len;
            if (is_inside) out[i] = amplitude[i];
            charge += is_inside ? amplitude[i] : 0;
            moment += is_inside ? (first + i) * amplitude[i] : 0;
        }
    }
    clusters.det_id[row] = strips.module().det_id;
    clusters.first_strip[row] = span.start;
    clusters.size[row] = span.len;
    clusters.charge[row] = float(charge);
    clusters.barycenter[row] =
        hep::canonical(float(span.start) + float(moment) / float(charge) + 0.5f);
    clusters.adc_offset[row] = adc_offset;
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
// Assumes:  a slot's digis have distinct strips inside its module, and ADCs of 8 bits.
// CPU twin: cpu::Finder, bit for bit.
//
// Six blocks to a multiprocessor cap the registers at 40; cards with fewer threads ignore that.
extern "C" __global__ void __launch_bounds__(CLUSTER_BLOCK, 6)
    sistrip_cluster(const Span* __restrict__ slots, const uint32_t* __restrict__ digis,
                    Calibration calibration, Cuts cuts, uint64_t* scan_state,
                    uint64_t* next_scan_state, ClustersView clusters, Capacity room,
                    ClusterCounts* needed) {
    __shared__ Tile tile;
    const uint32_t tile_index = hep::take_tile(scan_state);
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
        if (is_active) write_row(strips, span, uint32_t(before >> 32) + rank, offset, clusters);
    });
}
