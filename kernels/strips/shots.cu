// The removal of APV shots.
#include "common/scan.cuh"
#include "detector.cuh"

// An APV with more digis than this is a shot.
constexpr uint32_t SHOT_DIGIS = 64;
constexpr uint32_t LANE_DIGIS = CHANNEL_STRIPS / hep::WARP;

// The ADC of this rank, from 1, among the warp's digis on an APV; 0 if there are fewer.
__device__ __forceinline__ uint32_t highest(const uint32_t (&digis)[LANE_DIGIS], uint32_t apv,
                                            uint32_t rank) {
    uint32_t adc = 0;
    for (uint32_t bit = 128; bit != 0; bit /= 2) {
        uint32_t n_reaching = 0;
#pragma unroll
        for (const uint32_t digi : digis) {
            n_reaching += strip_of(digi) / APV_STRIPS == apv && adc_of(digi) >= adc + bit;
        }
        if (hep::warp_sum(n_reaching) >= rank) adc += bit;
    }
    return adc;
}

// Subtracts the median from each APV that is a shot, and marks the digis at or under it removed.
//
// Launch:   one warp per slot, any block size.
// Reads:    slots[n_slots] and their digis.
// Writes:   the digis of shots, in place.
// Assumes:  a slot has at most 256 digis, with ADCs of 8 bits.
// CPU twin: cpu::Runs::remove_shots.
extern "C" __global__ void sistrip_remove_shots(const Span* __restrict__ slots, uint32_t n_slots,
                                                uint32_t* __restrict__ digis) {
    const uint32_t slot = hep::global_thread() / hep::WARP;
    if (slot >= n_slots || slots[slot].len <= SHOT_DIGIS) return;
    const Span span = slots[slot];
    uint32_t own[LANE_DIGIS];
#pragma unroll
    for (uint32_t i = 0; i < LANE_DIGIS; ++i) {
        const uint32_t at = i * hep::WARP + hep::lane();
        own[i] = at < span.len ? digis[span.start + at] : 0;
    }
    for (uint32_t apv = 0; apv < CHANNEL_STRIPS / APV_STRIPS; ++apv) {
        const uint32_t lower_middle = highest(own, apv, SHOT_DIGIS + 1);
        if (lower_middle == 0) continue;
        const uint32_t twice_median = lower_middle + highest(own, apv, SHOT_DIGIS);
#pragma unroll
        for (uint32_t i = 0; i < LANE_DIGIS; ++i) {
            const uint32_t at = i * hep::WARP + hep::lane(), adc = adc_of(own[i]);
            if (at >= span.len || strip_of(own[i]) / APV_STRIPS != apv) continue;
            const uint32_t rest = adc >= 254 ? adc : (2 * adc - twice_median) / 2;
            digis[span.start + at] = own[i] - adc + (2 * adc > twice_median ? rest : DIGI_REMOVED);
        }
    }
}
