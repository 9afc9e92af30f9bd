#include "common/math.cuh"
#include "splines/monolith.cuh"

// Threads in a block of either kernel.
HEP_SHARED constexpr uint32_t BLOCK = 256;
// Rows that a thread requests before it uses the first.
constexpr uint32_t ROWS_IN_FLIGHT = 8;
static_assert(GROUP_EVENTS % ROWS_IN_FLIGHT == 0, "a round must not read past a warp's fetches");

// Multiplies each event's responses. The lanes of a warp first locate 32 of its parts side by
// side, so that the chain of look-ups is paid once, and then stream those parts' rows.
//
// Launch:   one thread per event, blocks of BLOCK.
// Reads:    monolith, steps[n_dials].
// Writes:   weights[n_events], every element.
// Assumes:  each step's segment is one of its dial's.
// CPU twin: cpu::total_weights, bit for bit.
extern "C" __global__ void __launch_bounds__(BLOCK)
    splines_total_weights(MonolithView monolith, const Step* __restrict__ steps,
                          float* __restrict__ weights) {
    __shared__ Fetch block_fetches[BLOCK];
    const uint32_t event = blockIdx.x * BLOCK + threadIdx.x;
    const uint32_t lane = threadIdx.x % GROUP_EVENTS;
    if (event - lane >= monolith.n_events) return;
    Fetch* fetches = block_fetches + (threadIdx.x - lane);
    const RunEntry* runs = runs_of_tile(monolith, event);
    const uint64_t start = monolith.group_starts[event / GROUP_EVENTS];
    const uint32_t n_parts = monolith.group_starts[event / GROUP_EVENTS + 1] - start;

    float weight = 1.0f;
    for (uint32_t done = 0; done < n_parts; done += GROUP_EVENTS) {
        Fetch own = {nullptr, 0, 0.0f};
        if (done + lane < n_parts) {
            const Part part = monolith.parts[start + done + lane];
            const RunEntry run = runs[part.place >> TILE_BITS];
            own = locate(monolith, part, run, steps[run.dial]);
        }
        fetches[lane] = own;
        __syncwarp();
        const uint32_t n_fetches = min(n_parts - done, GROUP_EVENTS);
        for (uint32_t first = 0; first < n_fetches; first += ROWS_IN_FLIGHT) {
            float4 rows[ROWS_IN_FLIGHT];
            float offsets[ROWS_IN_FLIGHT];
#pragma unroll
            for (uint32_t i = 0; i < ROWS_IN_FLIGHT; ++i) {
                const Fetch fetch = fetches[first + i];
                rows[i] = row_of_lane(fetch, lane);
                offsets[i] = fetch.offset;
            }
#pragma unroll
            for (uint32_t i = 0; i < ROWS_IN_FLIGHT; ++i) weight *= cubic(rows[i], offsets[i]);
        }
        __syncwarp();
    }
    if (event < monolith.n_events) weights[event] = hep::canonical(weight);
}

// Writes each response into a table with a row per event and a column per dial.
//
// Launch:   one thread per event, blocks of BLOCK.
// Reads:    monolith, steps[n_dials].
// Writes:   table[n_events * n_dials], only where there is a response.
// Assumes:  each step's segment is one of its dial's; the other cells already hold 1.
// CPU twin: cpu::dial_weights, bit for bit.
extern "C" __global__ void __launch_bounds__(BLOCK)
    splines_dial_weights(MonolithView monolith, const Step* __restrict__ steps,
                         float* __restrict__ table) {
    const uint32_t event = blockIdx.x * BLOCK + threadIdx.x;
    if (event >= monolith.n_events) return;
    const uint32_t lane = event % GROUP_EVENTS;
    const RunEntry* runs = runs_of_tile(monolith, event);
    const uint64_t end = monolith.group_starts[event / GROUP_EVENTS + 1];
    for (uint64_t index = monolith.group_starts[event / GROUP_EVENTS]; index < end; ++index) {
        const Part part = monolith.parts[index];
        if (!(part.mask >> lane & 1)) continue;
        const RunEntry run = runs[part.place >> TILE_BITS];
        const Fetch fetch = locate(monolith, part, run, steps[run.dial]);
        table[uint64_t{event} * monolith.n_dials + run.dial] =
            hep::canonical(cubic(row_of_lane(fetch, lane), fetch.offset));
    }
}
