// Method 0's constants, laid out so that digis in order of raw id read neighbouring elements.
//
// The tables keep a channel's values together, which costs a warp a cache line per thread and load.
// Here each plane has a float4 per grid cell, ordered by depth, ring and sector as raw ids are.
#pragma once

#include "channel.cuh"

HEP_SHARED constexpr uint32_t JOINED_PLANES = 7;

namespace hcal {

// The two halves of ChannelSetup.
constexpr uint32_t SETUP_PLANE = 0;
// For each capacitor: offset and slope of range 0, the plain and the effective pedestal.
constexpr uint32_t LINE_PLANE = 2;
constexpr uint32_t GAIN_PLANE = 6;

__device__ __forceinline__ uint32_t by_depth(const Place& place) {
    constexpr uint32_t BARREL_TOWERS = BARREL_CELLS / depths_of(true);
    constexpr uint32_t ENDCAP_TOWERS = (GRID_CELLS - BARREL_CELLS) / depths_of(false);
    return place.is_barrel ? place.depth * BARREL_TOWERS + place.tower
                           : BARREL_CELLS + place.depth * ENDCAP_TOWERS + place.tower;
}

}  // namespace hcal
