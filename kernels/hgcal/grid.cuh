// The spatial index: square cells that cover every layer's whole plane, folded into one table.
//
// Each line of cells starts at a slot that its number and layer choose, and continues through the
// following slots. So the table's size follows the number of hits rather than their extent, and
// cells side by side are one range of points. Cells that share a slot fail the layer or distance
// test.
#pragma once

#include "hits.cuh"

// With this many slots, a density's few lines of cells cannot overlap in the table.
HEP_SHARED constexpr uint32_t MIN_SLOTS = 1024;
// Steps through the table, in units of 2^-32 turns: 1 / (16 + the golden fraction), and the
// fraction of the root of 2. Multiples of such numbers never line up.
constexpr uint32_t LINE_STEP = 258452193;
constexpr uint32_t LAYER_STEP = 1779033703;

// A hit that takes part.
HEP_SHARED struct alignas(16) Point {
    float x;
    float y;
    int32_t layer;
    uint32_t rank;
};

HEP_SHARED struct GridView {
    // Each slot's first point, then the number of points.
    uint32_t* starts;
    // In the order of the slots; within one, in any order.
    Point* points;
    // The density of each point, as an ordered integer.
    uint32_t* rho;
    // A power of two, at least MIN_SLOTS.
    uint32_t n_slots;
    // One over the side of a cell.
    float scale;
};

// It never falls as the coordinate rises, which is all that a search relies on.
__device__ __forceinline__ int32_t cell_of(const GridView& grid, float coordinate) {
    return __float2int_rd(fminf(fmaxf(coordinate * grid.scale, -0x1p30f), 0x1p30f));
}

__device__ __forceinline__ uint32_t slot_of(const GridView& grid, int32_t layer, int32_t line,
                                            int32_t column) {
    const uint32_t turn = uint32_t(line) * LINE_STEP + uint32_t(layer) * LAYER_STEP;
    return (__umulhi(turn, grid.n_slots) + uint32_t(column)) & (grid.n_slots - 1);
}

__device__ __forceinline__ uint32_t slot_of(const GridView& grid, const Point& point) {
    return slot_of(grid, point.layer, cell_of(grid, point.y), cell_of(grid, point.x));
}

// Calls visit(index, point, d2) for at least the points within `radius` of `centre`, itself
// included. Some may be on other layers. With a radius of up to one cell, no point comes twice.
template <typename Visit>
__device__ __forceinline__ void for_each_near(const GridView& grid, const Point& centre,
                                              float radius, Visit visit) {
    // The margin outweighs the rounding in a squared distance.
    const float half = radius * 1.00001f;
    const int32_t column = cell_of(grid, centre.x - half);
    const uint32_t width = cell_of(grid, centre.x + half) - column + 1;
    const int32_t last_line = cell_of(grid, centre.y + half);
    const uint32_t n_points = grid.starts[grid.n_slots];
    // Three lines share a loop: their bounds load together, and lanes differ less in their totals.
    for (int32_t line = cell_of(grid, centre.y - half); line <= last_line; line += 3) {
        uint32_t offsets[3], ends[3], total = 0;
#pragma unroll
        for (int32_t i = 0; i < 3; ++i) {
            const uint32_t first = slot_of(grid, centre.layer, line + i, column);
            const uint32_t last = first + (line + i <= last_line ? width : 0);
            const uint32_t begin = grid.starts[first];
            // A line may run off the table's end and on from its start.
            const uint32_t end =
                grid.starts[last & (grid.n_slots - 1)] + (last >= grid.n_slots ? n_points : 0);
            offsets[i] = begin - total;
            ends[i] = total += end - begin;
        }
#pragma unroll 2
        for (uint32_t step = 0; step < total; ++step) {
            const uint32_t unwrapped = step + (step < ends[0]   ? offsets[0]
                                               : step < ends[1] ? offsets[1]
                                                                : offsets[2]);
            const uint32_t index = min(unwrapped, unwrapped - n_points);
            const Point point = grid.points[index];
            visit(index, point, distance2(centre.x - point.x, centre.y - point.y));
        }
    }
}
