// The cuts on strips and candidates, within one module of a tile.
#pragma once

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

__device__ __forceinline__ uint32_t low_bits(uint32_t count) { return (1u << count) - 1; }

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

    // Of the kept strips, added in strip order as its rounding requires.
    __device__ __forceinline__ float variance(Span strips) const {
        const uint32_t end = strips.start + strips.len;
        float sum = 0.0f;
#pragma unroll 1
        for (uint32_t first = strips.start; first < end; first += STEP) {
            const uint32_t kept =
                tile.kept.window(origin + first) & low_bits(min(end - first, STEP));
            uint32_t word[STEP];
#pragma unroll
            for (uint32_t i = 0; i < STEP; ++i)
                word[i] = kept >> i & 1 ? __ldg(noise + first + i) : 0;
#pragma unroll
            for (uint32_t i = 0; i < STEP; ++i) sum += sigma_of(word[i]) * sigma_of(word[i]);
        }
        return sum;
    }

    __device__ __forceinline__ bool accepts(Span strips, const Cuts& cuts) const {
        if (strips.len > cuts.max_size) return false;
        uint32_t adc_sum = 0, seeds = 0;
#pragma unroll 1
        for (uint32_t done = 0; done < strips.len; done += 8) {
            const uint32_t at = origin + strips.start + done, count = min(strips.len - done, 8u);
            seeds |= tile.seeds.window(at) & low_bits(count);
            adc_sum += tile.sum_of_adcs(at, count);
        }
        if (seeds == 0) return false;
        // Most candidates would pass even with the module's worst noise, and need not read theirs.
        const float square = float(adc_sum) * float(adc_sum);
        const float threshold_squared = cuts.cluster_threshold * cuts.cluster_threshold;
        if (float(strips.len) * module().most_variance * threshold_squared > square &&
            variance(strips) * threshold_squared > square) {
            return false;
        }
        if (cuts.min_charge <= 0.0f) return true;
        uint32_t charge = 0;
        for (uint32_t strip = strips.start; strip < strips.start + strips.len; ++strip) {
            charge += amplitude(strip);
            if (float(charge) * module().inverse_thickness > cuts.min_charge) return true;
        }
        return false;
    }
};
