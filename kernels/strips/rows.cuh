// An accepted candidate as a row of the cluster columns.
#pragma once

#include "clusters.cuh"
#include "common/math.cuh"
#include "module.cuh"

// A whole warp writes a cluster of more strips than this, and one thread any other.
constexpr uint32_t NARROW_STRIPS = 24;

struct Sums {
    uint32_t charge = 0;
    uint32_t moment = 0;  // Of each amplitude times its distance from the first strip.
};

// Writes and sums the amplitudes of a span's strips `first`, `first + STRIDE` and so on.
template <uint32_t STRIDE>
__device__ __forceinline__ Sums write_amplitudes(const ModuleStrips& strips, Span span,
                                                 uint32_t first, uint8_t* out) {
    Sums sums;
#pragma unroll 1
    for (; first < span.len; first += STEP * STRIDE) {
        uint32_t amplitude[STEP];
#pragma unroll
        for (uint32_t i = 0; i < STEP; ++i) {
            amplitude[i] = strips.amplitude(span.start + first + i * STRIDE);
        }
#pragma unroll
        for (uint32_t i = 0; i < STEP; ++i) {
            const uint32_t at = first + i * STRIDE;
            const bool is_inside = at < span.len;
            if (is_inside) out[at] = amplitude[i];
            sums.charge += is_inside ? amplitude[i] : 0;
            sums.moment += is_inside ? at * amplitude[i] : 0;
        }
    }
    return sums;
}

// The whole warp calls it; a lane without a cluster has an empty span.
__device__ __forceinline__ void write_row(const Tile& tile, const Calibration& calibration,
                                          uint32_t position, Span span, uint32_t row,
                                          uint32_t adc_offset, const ClustersView& clusters) {
    const ModuleStrips strips(tile, calibration, position);
    const bool is_wide = span.len > NARROW_STRIPS;
    Sums sums;
    if (!is_wide) sums = write_amplitudes<1>(strips, span, 0, clusters.adcs + adc_offset);
    for (uint32_t wide = __ballot_sync(hep::FULL_WARP, is_wide); wide != 0; wide &= wide - 1) {
        const uint32_t owner = __ffs(wide) - 1;
        const auto owners = [&](uint32_t value) {
            return __shfl_sync(hep::FULL_WARP, value, owner);
        };
        const Sums share =
            write_amplitudes<hep::WARP>(ModuleStrips(tile, calibration, owners(position)),
                                        {owners(span.start), owners(span.len)}, hep::lane(),
                                        clusters.adcs + owners(adc_offset));
        const Sums whole = {hep::warp_sum(share.charge), hep::warp_sum(share.moment)};
        if (hep::lane() == owner) sums = whole;
    }
    if (span.len == 0) return;
    const auto [charge, moment] = sums;
    clusters.det_id[row] = strips.module().det_id;
    clusters.first_strip[row] = span.start;
    clusters.size[row] = span.len;
    clusters.charge[row] = float(charge);
    clusters.barycenter[row] =
        hep::canonical(float(span.start) + float(moment) / float(charge) + 0.5f);
    clusters.adc_offset[row] = adc_offset;
}
