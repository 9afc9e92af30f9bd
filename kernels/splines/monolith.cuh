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
// Parts that a warp locates at a time, and rows that a thread requests at a time.
constexpr uint32_t PARTS_PER_ROUND = 64;
constexpr uint32_t ROWS_IN_FLIGHT = 4;
static_assert(PARTS_PER_ROUND % (2 * ROWS_IN_FLIGHT) == 0 && PARTS_PER_ROUND % GROUP_EVENTS == 0,
              "a round must stay within a warp's fetches");
// The responses of a sparse part, at most, and the rows that a thread requests at a time among
// such.
constexpr uint32_t FEW_RESPONSES = 5;
constexpr uint32_t OWN_ROWS_IN_FLIGHT = 6;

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
    // Each tile's first entry of `runs`, then their total.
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
//
// A step reads more rows than the cache holds, so it would keep none until the next. Most are
// therefore streamed past it, which lets the few that are `kept` stay.
__device__ inline float4 row_of_lane(const Fetch& fetch, uint32_t lane, bool kept = false) {
    const uint32_t bit = 1u << lane;
    const float4* address = fetch.rows + __popc(fetch.mask & (bit - 1));
    float4 row = make_float4(1.0f, 0.0f, 0.0f, 0.0f);
    if (fetch.mask & bit) row = kept ? __ldg(address) : __ldcs(address);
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
    constexpr uint32_t TURNS = PARTS_PER_ROUND / GROUP_EVENTS;
    // A branch for the absent parts would keep the turns' loads from overlapping.
    Part parts[TURNS];
    RunEntry runs[TURNS];
    const auto place = [](uint32_t turn) { return turn * GROUP_EVENTS + hep::lane(); };
    for (uint32_t turn = 0; turn < TURNS; ++turn)
        parts[turn] = group.parts[min(done + place(turn), group.n_parts - 1)];
    for (uint32_t turn = 0; turn < TURNS; ++turn)
        runs[turn] = group.runs[parts[turn].place >> TILE_BITS];
    __syncwarp();
    for (uint32_t turn = 0; turn < TURNS; ++turn) {
        Fetch own = locate(monolith, parts[turn], runs[turn], steps[runs[turn].dial]);
        if (done + place(turn) >= group.n_parts) own.mask = 0;
        fetches[place(turn)] = own;
    }
    __syncwarp();
    return min(group.n_parts - done, PARTS_PER_ROUND);
}

// The lane's rows of some consecutive parts, and where those parts' dials stand.
struct Arrival {
    float4 rows[ROWS_IN_FLIGHT];
    // Reading an offset only when it is used keeps it out of registers while the rows travel.
    const volatile Fetch* fetches;
};

// Hands `use` the lane's rows of the located parts, an Arrival at a time, while the next travel.
// It may go on past the last part.
template <class Use>
__device__ inline void stream_rows(const Fetch* fetches, uint32_t n_fetches, Use use) {
    auto request = [&](uint32_t first, bool keeps_one) {
        Arrival arrival = {{}, fetches + first};
#pragma unroll
        for (uint32_t i = 0; i < ROWS_IN_FLIGHT; ++i) {
            arrival.rows[i] = row_of_lane(fetches[first + i], hep::lane(), keeps_one && i == 0);
        }
        return arrival;
    };
    Arrival even = request(0, false);
#pragma unroll 1
    for (uint32_t first = 0; first < n_fetches; first += 2 * ROWS_IN_FLIGHT) {
        const Arrival odd = request(first + ROWS_IN_FLIGHT, true);
        use(even);
        if (first + 2 * ROWS_IN_FLIGHT < n_fetches)
            even = request(first + 2 * ROWS_IN_FLIGHT, false);
        use(odd);
    }
}

// Whether few of the first located parts have more than a few responses. A whole warp calls it.
__device__ inline bool is_sparse(const Fetch* fetches, uint32_t n_fetches) {
    const bool is_dense = __popc(fetches[hep::lane()].mask) > FEW_RESPONSES;
    return __popc(__ballot_sync(hep::FULL_WARP, is_dense)) < min(n_fetches, hep::WARP) / 4;
}

// Bit `j` of lane `i`'s result is bit `i` of lane `j`'s argument. A whole warp calls it.
__device__ inline uint32_t transposed(uint32_t bits) {
#pragma unroll
    for (uint32_t apart = 16, low = 0xffff; apart > 0; apart /= 2, low ^= low << apart) {
        const uint32_t other = __shfl_xor_sync(hep::FULL_WARP, bits, apart);
        bits = hep::lane() & apart ? (bits & ~low) | (other >> apart & low)
                                   : (bits & low) | (other & low) << apart;
    }
    return bits;
}

// Hands `take` the lane's responses in the located parts, and then some ones. Each lane passes over
// the parts that its event is not in, so the rounds of sparse dials are short.
template <class Take>
__device__ inline void take_own_responses(const Fetch* fetches, Take take) {
    static_assert(PARTS_PER_ROUND == 64, "a lane has a bit for each part");
    uint64_t own = transposed(fetches[hep::lane()].mask) |
                   uint64_t{transposed(fetches[hep::WARP + hep::lane()].mask)} << hep::WARP;
#pragma unroll 1
    while (own) {
        float4 rows[OWN_ROWS_IN_FLIGHT];
        float offsets[OWN_ROWS_IN_FLIGHT];
#pragma unroll
        for (uint32_t i = 0; i < OWN_ROWS_IN_FLIGHT; ++i, own &= own - 1) {
            const Fetch fetch = own ? fetches[__ffsll(own) - 1] : Fetch{};
            // Other lanes come for the rows beside it at other times.
            rows[i] = row_of_lane(fetch, hep::lane(), true);
            offsets[i] = fetch.offset;
        }
#pragma unroll
        for (uint32_t i = 0; i < OWN_ROWS_IN_FLIGHT; ++i) take(cubic(rows[i], offsets[i]));
    }
}

// Hands `take` each response of the lane's event in the order of the product, among some ones.
//
// A whole warp calls it, as it does locate_round.
template <class Take>
__device__ inline void for_each_response(const MonolithView& monolith, const Group& group,
                                         const Step* steps, Fetch* fetches, Take take) {
    for (uint32_t done = 0; done < group.n_parts; done += PARTS_PER_ROUND) {
        const uint32_t n_fetches = locate_round(monolith, group, steps, done, fetches);
        if (is_sparse(fetches, n_fetches)) {
            take_own_responses(fetches, take);
            continue;
        }
        stream_rows(fetches, n_fetches, [&](const Arrival& arrival) {
#pragma unroll
            for (uint32_t i = 0; i < ROWS_IN_FLIGHT; ++i) {
                take(cubic(arrival.rows[i], arrival.fetches[i].offset));
            }
        });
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
