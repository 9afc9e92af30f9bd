// The monolith as the device holds it, and the weights of its responses and events.
//
// Rows lie by dial, then segment, then event, so that a step reads one stretch for each dial.
// Events form tiles of 1024 and groups of 32, and a run is the responses of a tile's events to one
// dial. A group lists only the runs that it has a part in, so a dial costs nothing where absent.
#pragma once

#include "common/base.cuh"

// Events in a group: one for each lane of a warp.
HEP_SHARED constexpr uint32_t GROUP_EVENTS = 32;
// A tile has 2 to this power events.
HEP_SHARED constexpr uint32_t TILE_BITS = 10;
// Parts that a warp locates at a time, and rows that a thread requests before it uses the first.
constexpr uint32_t PARTS_PER_ROUND = 64;
constexpr uint32_t ROWS_IN_FLIGHT = 4;
static_assert(PARTS_PER_ROUND % ROWS_IN_FLIGHT == 0 && PARTS_PER_ROUND % GROUP_EVENTS == 0,
              "a round must stay within a warp's fetches");

// Where a dial stands in this step.
HEP_SHARED struct alignas(8) Step {
    uint32_t segment;
    // The dial's value less the segment's origin. It is finite.
    float offset;
};

// The most steps that travel with a launch, which spares a copy its 4 microseconds.
HEP_SHARED constexpr uint32_t INLINE_STEPS = 128;

// The steps of one launch. Kernels take it as a __grid_constant__, so that it has an address.
HEP_SHARED struct StepList {
    // Null if the steps fit in `carried`.
    const Step* stored;
    Step carried[INLINE_STEPS];
};

__device__ inline const Step* steps_of(const StepList& list) {
    return list.stored ? list.stored : list.carried;
}

// The responses of a tile's events to one dial.
HEP_SHARED struct alignas(16) RunEntry {
    // Of its first response, in the first segment.
    uint64_t first_row;
    uint32_t dial;
    // The rows from one segment to the next: all the responses to the dial.
    uint32_t stride;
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
    const uint64_t row = run.first_row + uint64_t{step.segment} * run.stride + earlier;
    return {monolith.rows + row, part.mask, step.offset};
}

// The lane's row or, if its event does not respond, one whose cubic is exactly 1.
__device__ inline float4 row_of_lane(const Fetch& fetch, uint32_t lane) {
    const uint32_t bit = 1u << lane;
    float4 row = make_float4(1.0f, 0.0f, 0.0f, 0.0f);
    // Read once, so it should not push what is read at every step out of the cache.
    if (fetch.mask & bit) row = __ldcs(fetch.rows + __popc(fetch.mask & (bit - 1)));
    return row;
}

__device__ inline float cubic(float4 row, float offset) {
    return fmaf(fmaf(fmaf(row.w, offset, row.z), offset, row.y), offset, row.x);
}

// The parts of one group.
struct Group {
    const Part* parts;
    const RunEntry* runs;
    uint32_t n_parts;
};

__device__ inline Group group_of(const MonolithView& monolith, uint32_t event) {
    const uint64_t start = monolith.group_starts[event / GROUP_EVENTS];
    const uint32_t n_parts = monolith.group_starts[event / GROUP_EVENTS + 1] - start;
    return {monolith.parts + start, runs_of_tile(monolith, event), n_parts};
}

// Locates the next PARTS_PER_ROUND parts after the first `done`, and gives how many exist. The
// lanes do so side by side, so that the chain of look-ups is paid once. Past the group's last part
// nobody responds.
//
// A whole warp calls it. `fetches` is that warp's own shared memory.
__device__ inline uint32_t locate_round(const MonolithView& monolith, const Group& group,
                                        const Step* steps, uint32_t done, Fetch* fetches) {
    __syncwarp();
#pragma unroll
    for (uint32_t first = 0; first < PARTS_PER_ROUND; first += GROUP_EVENTS) {
        Fetch own = {nullptr, 0, 0.0f};
        if (done + first + hep::lane() < group.n_parts) {
            const Part part = group.parts[done + first + hep::lane()];
            const RunEntry run = group.runs[part.place >> TILE_BITS];
            own = locate(monolith, part, run, steps[run.dial]);
        }
        fetches[first + hep::lane()] = own;
    }
    __syncwarp();
    return min(group.n_parts - done, PARTS_PER_ROUND);
}

// Hands `take` each response of the lane's event in the order of the product, among some ones.
//
// A whole warp calls it, as it does locate_round.
template <class Take>
__device__ inline void for_each_response(const MonolithView& monolith, const Group& group,
                                         const Step* steps, Fetch* fetches, Take take) {
    for (uint32_t done = 0; done < group.n_parts; done += PARTS_PER_ROUND) {
        const uint32_t n_fetches = locate_round(monolith, group, steps, done, fetches);
#pragma unroll 1
        for (uint32_t first = 0; first < n_fetches; first += ROWS_IN_FLIGHT) {
            float4 rows[ROWS_IN_FLIGHT];
#pragma unroll
            for (uint32_t i = 0; i < ROWS_IN_FLIGHT; ++i) {
                rows[i] = row_of_lane(fetches[first + i], hep::lane());
            }
            // Reading the offsets only now keeps them out of registers while the rows travel.
            const volatile Fetch* arrived = fetches + first;
#pragma unroll
            for (uint32_t i = 0; i < ROWS_IN_FLIGHT; ++i) take(cubic(rows[i], arrived[i].offset));
        }
    }
}

// The product of an event's responses. A whole warp calls it, for the events of one group whose
// first exists.
__device__ inline float event_weight(const MonolithView& monolith, const Step* steps,
                                     uint32_t event, Fetch* fetches) {
    float weight = 1.0f;
    for_each_response(monolith, group_of(monolith, event), steps, fetches,
                      [&](float response) { weight *= response; });
    return weight;
}
