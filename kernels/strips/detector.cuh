// The sizes of the tracker's readout, and the forms in which conditions and digis reach kernels.
#pragma once

#include "common/base.cuh"

constexpr uint32_t APV_STRIPS = 128;
constexpr uint32_t CHANNEL_STRIPS = 256;
constexpr uint32_t MODULE_PAIRS = 3;
constexpr uint32_t MODULE_STRIPS = MODULE_PAIRS * CHANNEL_STRIPS;
constexpr uint32_t FIRST_FED = 50;
constexpr uint32_t LAST_FED = 489;
constexpr uint32_t FED_UNITS = 8;
constexpr uint32_t UNIT_CHANNELS = 12;
constexpr uint32_t FED_CHANNELS = FED_UNITS * UNIT_CHANNELS;

// Set in the noise word of a bad strip, whose low bits are the noise in tenths of an ADC count.
HEP_SHARED constexpr uint16_t BAD_STRIP = 0x8000;

// A module of the conditions.
HEP_SHARED struct Module {
    uint32_t det_id;
    uint32_t first_strip;  // Where its strips begin in the noise table; a multiple of 128.
    uint32_t n_strips;
    float inverse_thickness;
    float most_variance;  // Above the mean variance of any good strips, however it is rounded.
};

// A stretch of an array: a fragment's bytes, or a channel's digis.
HEP_SHARED struct alignas(8) Span {
    uint32_t start;
    uint32_t len;
};

// A digi is one word: its strip from this bit up, and its ADC in the low ten bits.
HEP_SHARED constexpr uint32_t DIGI_STRIP_SHIFT = 16;
// Set in a digi that shot removal took out.
constexpr uint32_t DIGI_REMOVED = 1u << 15;

// The digi's strip in its channel.
__device__ __forceinline__ uint32_t strip_of(uint32_t digi) {
    return (digi >> DIGI_STRIP_SHIFT) % CHANNEL_STRIPS;
}

__device__ __forceinline__ uint32_t adc_of(uint32_t digi) { return digi & 0x3ff; }
