// A gradient's way back from the events to their dials. A warp walks one run at a time with every
// lane on a response, so sparse dials cost little more than dense ones.
#include "fit/pulls.cuh"
#include "splines/monolith.cuh"

HEP_SHARED constexpr uint32_t SLOPE_BLOCK = 128;
constexpr uint32_t SLOPE_WARPS = SLOPE_BLOCK / hep::WARP;
constexpr uint32_t TILE_EVENTS = 1u << TILE_BITS;
constexpr uint32_t TILE_GROUPS = TILE_EVENTS / GROUP_EVENTS;
static_assert(TILE_GROUPS == hep::WARP, "a lane sums each group of a run");

// The runs of all tiles, as a gradient walks them.
HEP_SHARED struct RunsView {
    // Each response's event, counted from its tile's first.
    const uint16_t* events;
    // Each run's first entry of `events`, then their total.
    const uint64_t* starts;
    // Each run's rank when runs are sorted by dial.
    const uint32_t* places;
};

// A tile's pulls, in shared memory.
struct alignas(16) TilePulls {
    float values[TILE_EVENTS];
    uint32_t zeros[TILE_GROUPS];
};

// Copies a tile's pulls, and tells whether any event is among the zeros. A whole block calls it.
__device__ inline bool copy_pulls(const Pulls& pulls, uint32_t tile, uint32_t n_events,
                                  TilePulls& copy) {
    const uint32_t n_groups = min(n_events / GROUP_EVENTS - tile * TILE_GROUPS, TILE_GROUPS);
    const auto* quads = reinterpret_cast<const float4*>(pulls.values + tile * TILE_EVENTS);
    for (uint32_t quad = threadIdx.x; quad < n_groups * GROUP_EVENTS / 4; quad += SLOPE_BLOCK)
        reinterpret_cast<float4*>(copy.values)[quad] = quads[quad];
    uint32_t zeros = 0;
    if (threadIdx.x < n_groups)
        copy.zeros[threadIdx.x] = zeros = pulls.zeros[tile * TILE_GROUPS + threadIdx.x];
    return __syncthreads_or(zeros);
}

// One warp's slopes of one run, by event, and 0 between runs. The ninth quad of each group keeps
// the lanes that sum them in different banks.
using Sheet = float4[TILE_GROUPS][GROUP_EVENTS / 4 + 1];

__device__ inline float& slope_of(Sheet& sheet, uint32_t event) {
    return reinterpret_cast<float*>(sheet)[event + event / GROUP_EVENTS * 4];
}

__device__ inline void clear(Sheet& sheet) {
#pragma unroll
    for (uint32_t quad = 0; quad < GROUP_EVENTS / 4; ++quad) sheet[hep::lane()][quad] = {};
}

__device__ inline float4 operator+(float4 a, float4 b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
}

// The sum of the lane's group, by halves.
__device__ inline float sum_own_group(const Sheet& sheet) {
    const float4* quads = sheet[hep::lane()];
    auto four = [&](uint32_t first) {
        return (quads[first] + quads[first + 4]) + (quads[first + 2] + quads[first + 6]);
    };
    const float4 sums = four(0) + four(1);
    return (sums.x + sums.z) + (sums.y + sums.w);
}

// One response's part of the derivative by its dial.
__device__ inline float response_slope(float4 row, float offset, float pull, bool is_zero) {
    const float response = cubic(row, offset);
    const float slope = pull * fmaf(fmaf(3.0f * row.w, offset, 2.0f * row.z), offset, row.y);
    if (is_zero) return response == 0.0f ? slope : 0.0f;
    return slope * __frcp_rn(response);
}

// Where a run's responses are in this step.
struct Stretch {
    uint64_t first_row;
    // Counted from the tile's first.
    uint32_t first_response;
    uint32_t length;
    float offset;
    uint32_t place;
};

__device__ inline Stretch locate_run(const MonolithView& monolith, const RunsView& runs,
                                     const Step* steps, uint64_t run, uint64_t tile_start) {
    const uint64_t start = runs.starts[run];
    const RunEntry entry = monolith.runs[run];
    const Step step = steps[entry.dial];
    return {entry.first_row + uint64_t{step.segment} * entry.stride, uint32_t(start - tile_start),
            uint32_t(runs.starts[run + 1] - start), step.offset, runs.places[run]};
}

__device__ inline Stretch stretch_of_lane(const Stretch& own, uint32_t lane) {
    auto take = [&](auto value) { return __shfl_sync(hep::FULL_WARP, value, lane); };
    return {take(own.first_row), take(own.first_response), take(own.length), take(own.offset),
            take(own.place)};
}

// A lane's share of consecutive responses of a run.
struct Share {
    float4 rows[ROWS_IN_FLIGHT];
    // TILE_EVENTS past the run's end.
    uint32_t events[ROWS_IN_FLIGHT];
};

// The responses that follow the first `done`. `events` are those of the tile.
__device__ inline Share request_share(const float4* rows, const uint16_t* events,
                                      const Stretch& stretch, uint32_t done) {
    Share share;
#pragma unroll
    for (uint32_t i = 0; i < ROWS_IN_FLIGHT; ++i) {
        const uint32_t index = done + i * hep::WARP + hep::lane();
        share.events[i] = TILE_EVENTS;
        if (index >= stretch.length) continue;
        share.rows[i] = __ldcs(rows + stretch.first_row + index);
        share.events[i] = __ldcs(events + stretch.first_response + index);
    }
    return share;
}

__device__ inline void write_slopes(const Share& share, float offset, const TilePulls& pulls,
                                    bool any_zero, Sheet& sheet) {
#pragma unroll
    for (uint32_t i = 0; i < ROWS_IN_FLIGHT; ++i) {
        const uint32_t event = share.events[i];
        if (event == TILE_EVENTS) continue;
        const bool is_zero =
            any_zero && pulls.zeros[event / GROUP_EVENTS] >> event % GROUP_EVENTS & 1;
        slope_of(sheet, event) =
            response_slope(share.rows[i], offset, pulls.values[event], is_zero);
    }
}

// As `clear`, but quicker, for a run that has only this share.
__device__ inline void clear_share(const Share& share, Sheet& sheet) {
    __syncwarp();
#pragma unroll
    for (const uint32_t event : share.events) {
        if (event != TILE_EVENTS) slope_of(sheet, event) = 0.0f;
    }
}

// Gives each run's derivative of the statistic by its dial, group by group.
//
// Launch:   n_slices blocks of SLOPE_BLOCK per tile, whose warps take its runs in turn.
// Reads:    monolith, steps[n_dials], runs, pulls.
// Writes:   part_slopes[n_runs * 32], every element.
// Assumes:  whole groups; one point; no run is empty.
// CPU twin: cpu::backward, bit for bit.
extern "C" __global__ void __launch_bounds__(SLOPE_BLOCK, 8)
    fit_slopes(MonolithView monolith, const __grid_constant__ StepList steps, RunsView runs,
               Pulls pulls, uint32_t n_slices, float* __restrict__ part_slopes) {
    __shared__ TilePulls tile_pulls;
    __shared__ Sheet sheets[SLOPE_WARPS];
    Sheet& sheet = sheets[threadIdx.x / hep::WARP];
    // From the end, where the rows that the fill read last are still in the cache.
    const uint32_t block = gridDim.x - 1 - blockIdx.x, tile = block / n_slices;
    const uint64_t first_run = monolith.tile_starts[tile], tile_start = runs.starts[first_run];
    const uint32_t n_runs = monolith.tile_starts[tile + 1] - first_run;
    const uint16_t* events = runs.events + tile_start;
    clear(sheet);
    const bool any_zero = copy_pulls(pulls, tile, monolith.n_events, tile_pulls);

    const uint32_t n_warps = n_slices * SLOPE_WARPS;
    for (uint32_t first = block % n_slices * SLOPE_WARPS + threadIdx.x / hep::WARP; first < n_runs;
         first += n_warps * hep::WARP) {
        // The lanes locate the warp's next runs side by side.
        const uint32_t own_run = first + hep::lane() * n_warps;
        const uint32_t n_located = __popc(__ballot_sync(hep::FULL_WARP, own_run < n_runs));
        Stretch own = {};
        if (own_run < n_runs)
            own = locate_run(monolith, runs, steps_of(steps), first_run + own_run, tile_start);

        // The next share travels while this one is used, even if it is of the next run.
        Stretch stretch = stretch_of_lane(own, 0);
        Share next = request_share(monolith.rows, events, stretch, 0);
#pragma unroll 1
        for (uint32_t index = 0, done = 0; index < n_located;) {
            const Share share = next;
            const Stretch used = stretch;
            const bool is_first = done == 0;
            done += ROWS_IN_FLIGHT * hep::WARP;
            const bool is_last = done >= stretch.length;
            if (is_last) {
                stretch = stretch_of_lane(own, ++index);
                done = 0;
            }
            if (index < n_located) next = request_share(monolith.rows, events, stretch, done);
            write_slopes(share, used.offset, tile_pulls, any_zero, sheet);
            if (!is_last) continue;
            __syncwarp();
            part_slopes[uint64_t{used.place} * TILE_GROUPS + hep::lane()] = sum_own_group(sheet);
            is_first ? clear_share(share, sheet) : clear(sheet);
            __syncwarp();
        }
    }
}
