#include "joined.cuh"

// Gathers what method 0 needs of each channel from the tables, in the layout of joined.cuh.
//
// Launch:   one thread per grid cell, any block size, no shared memory.
// Reads:    the setup of every cell, and the tables' rows of its slot.
// Writes:   joined[JOINED_PLANES * GRID_CELLS], every element.
// Assumes:  nothing more.
// CPU twin: none; it computes nothing, and the CPU reads the tables themselves.
extern "C" __global__ void hcal_join(ConditionsView conditions, float4* __restrict__ joined) {
    using namespace hcal;
    const uint32_t cell = hep::global_thread();
    if (cell >= GRID_CELLS) return;
    const bool is_barrel = cell < BARREL_CELLS;
    const uint32_t local = is_barrel ? cell : cell - BARREL_CELLS, depths = depths_of(is_barrel);
    float4* own = joined + by_depth({is_barrel, local / depths, local % depths, true});

    const float4* halves = reinterpret_cast<const float4*>(conditions.setups + cell);
    own[SETUP_PLANE * GRID_CELLS] = halves[0];
    own[(SETUP_PLANE + 1) * GRID_CELLS] = halves[1];
    // A faulty channel's slot is 0, which every table has room for.
    const uint32_t slot = conditions.setups[cell].slot;
    const float* plain = &conditions.pedestals[2 * slot].x;
    const float* effective = &conditions.effective_pedestals[2 * slot].x;
    for (uint32_t cap = 0; cap < 4; ++cap) {
        const float2 line = qie_line(conditions.qie_data, slot, cap, 0);
        own[(LINE_PLANE + cap) * GRID_CELLS] =
            make_float4(line.x, line.y, plain[cap], effective[cap]);
    }
    own[GAIN_PLANE * GRID_CELLS] = conditions.gains[slot];
}
