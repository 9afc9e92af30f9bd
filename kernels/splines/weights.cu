#include "common/math.cuh"
#include "splines/monolith.cuh"

// Threads in a block of either kernel.
HEP_SHARED constexpr uint32_t BLOCK = 128;
// The most that every card fits on a multiprocessor. Unless told, the compiler aims for more, and
// saves registers by keeping fewer rows in flight.
constexpr uint32_t MIN_BLOCKS = 8;

// Multiplies each event's responses.
//
// Launch:   one thread per event, blocks of BLOCK.
// Reads:    monolith, steps[n_dials].
// Writes:   weights[n_events], every element.
// Assumes:  each step's segment is one of its dial's.
// CPU twin: cpu::total_weights, bit for bit.
extern "C" __global__ void __launch_bounds__(BLOCK, MIN_BLOCKS)
    splines_total_weights(MonolithView monolith, const __grid_constant__ StepList steps,
                          float* __restrict__ weights) {
    __shared__ Fetch fetches[BLOCK / GROUP_EVENTS][PARTS_PER_ROUND];
    const uint32_t event = hep::global_thread();
    if (event - hep::lane() >= monolith.n_events) return;
    const float weight =
        event_weight(monolith, steps_of(steps), event, fetches[threadIdx.x / GROUP_EVENTS]);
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
    splines_dial_weights(MonolithView monolith, const __grid_constant__ StepList steps,
                         float* __restrict__ table) {
    const uint32_t event = hep::global_thread();
    if (event >= monolith.n_events) return;
    const uint32_t lane = event % GROUP_EVENTS;
    const RunEntry* runs = runs_of_tile(monolith, event);
    const uint64_t end = monolith.group_starts[event / GROUP_EVENTS + 1];
    for (uint64_t index = monolith.group_starts[event / GROUP_EVENTS]; index < end; ++index) {
        const Part part = monolith.parts[index];
        if (!(part.mask >> lane & 1)) continue;
        const RunEntry run = runs[part.place >> TILE_BITS];
        const Fetch fetch = locate(monolith, part, run, steps_of(steps)[run.dial]);
        table[uint64_t{event} * monolith.n_dials + run.dial] =
            hep::canonical(cubic(row_of_lane(fetch, lane), fetch.offset));
    }
}
