// The monolith as the device holds it, and the value of one response.
//
// Events form tiles of 1024 and groups of 32. A run is the responses of a tile's events to one
// dial. Its rows lie by segment, then by event, so that a step reads one stretch of each run.
// A group lists only the runs that it has a part in, so sparse dials cost nothing where absent.
#pragma once

#include "common/base.cuh"

// Events in a group: one for each lane of a warp.
HEP_SHARED constexpr uint32_t GROUP_EVENTS = 32;
// A tile has 2 to this power events.
HEP_SHARED constexpr uint32_t TILE_BITS = 10;

// Where a dial stands in this step.
HEP_SHARED struct alignas(8) Step {
    uint32_t segment;
    // The dial's value less the segment's origin. It is finite.
    float offset;
};

// The responses of a tile's events to one dial.
HEP_SHARED struct alignas(16) RunEntry {
    uint64_t first_row;
    uint32_t dial;
    uint32_t n_responses;
};

// The part of a run that belongs to one group.
HEP_SHARED struct alignas(8) Part {
    // A bit for each event of the group that responds.
    uint32_t mask;
    // Above TILE_BITS, the run's place in its tile; below, its responses in earlier groups.
    uint32_t place;
};

// A monolith in device memory.
HEP_SHARED struct MonolithView {
    const float4* rows;
    const RunEntry* runs;
    // Each tile's first entry of `runs`.
    const uint64_t* tile_starts;
    // Group by group, in the order of the product.
    const Part* parts;
    // Each group's first entry of `parts`, then their total.
    const uint64_t* group_starts;
    uint32_t n_events;
    uint32_t n_dials;
};

// What a warp needs to evaluate one part.
struct alignas(16) Fetch {
    // The row of the part's first response, in the step's segment.
    const float4* rows;
    uint32_t mask;
    float offset;
};

__device__ inline const RunEntry* runs_of_tile(const MonolithView& monolith, uint32_t event) {
    return monolith.runs + monolith.tile_starts[event >> TILE_BITS];
}

__device__ inline Fetch locate(const MonolithView& monolith, Part part, RunEntry run, Step step) {
    const uint32_t earlier = part.place & ((1u << TILE_BITS) - 1);
    const uint64_t row = run.first_row + uint64_t{step.segment} * run.n_responses + earlier;
    return {monolith.rows + row, part.mask, step.offset};
}

// The lane's row or, if its event does not respond, one whose cubic is exactly 1.
__device__ inline float4 row_of_lane(const Fetch& fetch, uint32_t lane) {
    const uint32_t bit = 1u << lane;
    float4 row = make_float4(1.0f, 0.0f, 0.0f, 0.0f);
    if (fetch.mask & bit) row = __ldg(fetch.rows + __popc(fetch.mask & (bit - 1)));
    return row;
}

__device__ inline float cubic(float4 row, float offset) {
    return fmaf(fmaf(fmaf(row.w, offset, row.z), offset, row.y), offset, row.x);
}
