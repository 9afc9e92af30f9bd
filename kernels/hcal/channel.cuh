// From a raw id to the channel's constants.
#pragma once

#include "common/base.cuh"

// The statuses that kernels assign. Those between MASKED and MISSING_EFFECTIVE_PEDESTAL depend on
// the conditions alone, and arrive in ChannelSetup.
HEP_SHARED constexpr uint32_t STATUS_OK = 0;
HEP_SHARED constexpr uint32_t STATUS_BROKEN_CAP_ROTATION = 1;
HEP_SHARED constexpr uint32_t STATUS_UNKNOWN_CHANNEL = 2;
HEP_SHARED constexpr uint32_t STATUS_MASKED = 3;
HEP_SHARED constexpr uint32_t STATUS_MISSING_EFFECTIVE_PEDESTAL = 11;
HEP_SHARED constexpr uint32_t STATUS_MISSING_RECO_PARAMS = 12;
HEP_SHARED constexpr uint32_t STATUS_MISSING_CHANNEL_QUALITY = 13;
HEP_SHARED constexpr uint32_t STATUS_NO_SAMPLE_OF_INTEREST = 14;
HEP_SHARED constexpr uint32_t STATUS_BAD_CAP_ID = 15;
HEP_SHARED constexpr uint32_t STATUS_BAD_ADC_CODE = 16;
HEP_SHARED constexpr uint32_t STATUS_EMPTY_WINDOW = 17;
HEP_SHARED constexpr uint32_t STATUS_NOT_FINITE = 18;

// The (side, ring, sector, depth) grid that holds the HB and HE channels of every era.
HEP_SHARED constexpr uint32_t GRID_CELLS = 23328;

HEP_SHARED constexpr uint32_t QIE8_CODES = 128;
HEP_SHARED constexpr uint32_t QIE11_CODES = 256;

// The bits of ChannelSetup's flags.
HEP_SHARED constexpr uint32_t IS_QIE8 = 1;
HEP_SHARED constexpr uint32_t SATURATES = 2;
HEP_SHARED constexpr uint32_t WANTS_EFFECTIVE_PEDESTAL = 4;
HEP_SHARED constexpr uint32_t LACKS_EFFECTIVE_PEDESTAL = 8;
HEP_SHARED constexpr uint32_t LACKS_RECO_PARAMS = 16;
HEP_SHARED constexpr uint32_t LACKS_CHANNEL_QUALITY = 32;

// A channel's single values and presence bits, joined from all the tables into one memory sector.
HEP_SHARED struct alignas(16) ChannelSetup {
    float fc_per_photoelectron;
    float saturation[3];
    float resp_corr;
    // The channel's quality word. It is set whatever the status.
    uint32_t quality;
    // The channel's dense index.
    uint16_t slot;
    uint16_t flags;
    uint16_t samples_to_add;
    uint16_t status;
};

// The conditions of one run. All but the first two are by dense index.
HEP_SHARED struct ConditionsView {
    // QIE8_CODES, then QIE11_CODES.
    const float* bin_centres;
    // By grid cell.
    const ChannelSetup* setups;
    // 16 offsets, then 16 slopes, each ordered 4 * cap + range.
    const float* qie_data;
    // 4 means, then 4 widths, in fC.
    const float4* pedestals;
    const float4* effective_pedestals;
    const float4* gains;
};

// raw_id and soi have an element per digi, adc and capid one per sample.
HEP_SOA struct DigisView {
    uint32_t* raw_id;
    uint8_t* soi;
    uint8_t* adc;
    uint8_t* capid;
};

namespace hcal {

constexpr uint32_t BARREL_CELLS = 9216;

__device__ constexpr uint32_t depths_of(bool is_barrel) { return is_barrel ? 4 : 7; }

// Where an id is in the grid. The tower and the depth count from 0, within the subdetector.
struct Place {
    bool is_barrel;
    uint32_t tower;
    uint32_t depth;
    bool is_inside;
};

__device__ __forceinline__ float not_a_number() { return __uint_as_float(0x7fc00000u); }

// The id may have either layout.
// CPU twin: ChannelId::decode, then era::grid_cell.
__device__ __forceinline__ Place locate(uint32_t raw_id) {
    constexpr uint32_t BARREL = 0x21, ENDCAP = 0x22, SECTORS = 72;
    const bool is_new = raw_id >> 24 & 1;
    const uint32_t depth = is_new ? raw_id >> 20 & 15 : raw_id >> 14 & 1023;
    const bool is_positive = raw_id >> (is_new ? 19 : 13) & 1;
    const uint32_t ring = is_new ? raw_id >> 10 & 511 : raw_id >> 7 & 63;
    const uint32_t iphi = raw_id & (is_new ? 1023 : 127);

    const bool is_barrel = raw_id >> 25 == BARREL;
    const uint32_t first = is_barrel ? 1 : 16, rings = is_barrel ? 16 : 14;
    const uint32_t depths = depths_of(is_barrel);
    const bool is_inside = (is_barrel || raw_id >> 25 == ENDCAP) && ring - first < rings &&
                           iphi - 1 < SECTORS && depth - 1 < depths;
    const uint32_t row = is_positive ? ring - first : 2 * rings - 1 - (ring - first);
    return {is_barrel, row * SECTORS + iphi - 1, depth - 1, is_inside};
}

__device__ __forceinline__ ChannelSetup unknown_channel() {
    ChannelSetup unknown = {};
    unknown.status = STATUS_UNKNOWN_CHANNEL;
    return unknown;
}

__device__ __forceinline__ ChannelSetup find_setup(const ChannelSetup* setups, uint32_t raw_id) {
    const auto [is_barrel, tower, depth, is_inside] = locate(raw_id);
    const uint32_t cell = (is_barrel ? 0 : BARREL_CELLS) + tower * depths_of(is_barrel) + depth;
    return is_inside ? setups[cell] : unknown_channel();
}

__device__ __forceinline__ uint32_t first_centre(uint32_t flags) {
    return flags & IS_QIE8 ? 0 : QIE8_CODES;
}

__device__ __forceinline__ uint32_t range_of(uint32_t flags, uint32_t code) {
    return code >> (flags & IS_QIE8 ? 5 : 6);
}

// The offset (x) and slope (y) of one capacitor and range.
__device__ __forceinline__ float2 qie_line(const float* qie_data, uint32_t slot, uint32_t cap,
                                           uint32_t range) {
    const float* offset = qie_data + (32 * slot + 4 * cap + range);
    return make_float2(offset[0], offset[16]);
}

}  // namespace hcal
