// The spatial index: cells that cover every layer's whole plane, folded into one table.
//
// Each line of cells starts at a slot that its number and layer choose, and continues through the
// following slots. So the table's size follows the number of hits rather than their extent, and
// cells side by side are one range of points. Cells that share a slot fail the layer or distance
// test. Lines are stacked along v; if v is periodic, lines a period apart start at the same slot.
#pragma once

#include "hits.cuh"

// With this many slots, a density's few lines of cells cannot overlap in the table.
HEP_SHARED constexpr uint32_t MIN_SLOTS = 1024;
// A step through the table, in units of 2^-32 turns: the fraction of the root of 2, whose multiples
// never line up.
constexpr uint32_t LAYER_STEP = 1779033703;
// Added to the rank of a point that is a scintillator tile.
constexpr uint32_t TILE = 0x80000000u;

// A hit's link is the rank of a hit further up its chain, or else where the chain ends: at ROOT
// plus a seed's rank, or at NO_CLUSTER.
constexpr uint32_t ROOT = 0x80000000u;
constexpr uint32_t NO_CLUSTER = 0xffffffffu;

// A hit that takes part.
HEP_SHARED struct alignas(16) Point {
    float u;
    float v;
    int32_t layer;
    uint32_t rank;
};

// The distances and cells of one kind of hit; see `Plane`.
HEP_SHARED struct PlaneCuts {
    float density_radius;
    float neighbour_d2;
    float seed_d2;
    float outlier_d2;
    float cell_size;
    // Cells per unit of u, and lines per unit of v.
    float column_scale;
    float line_scale;
    // From one line to the next, in units of 2^-32 turns of the table.
    uint32_t line_step;
    // The lines in a period of v, or the largest integer.
    int32_t n_lines;
    // Outweighs the rounding in a wrapped distance.
    float wrap_margin;
    AxisPeriod period;
};

// The checked settings; see `Rules`.
HEP_SHARED struct Cuts {
    float max_energy;
    uint32_t has_energy_cut;
    float energy_cut;
    float neighbour_factor;
    float kappa;
    // Whether silicon's (u, v) are (y, x).
    uint32_t swaps_axes;
    PlaneCuts silicon;
    PlaneCuts tiles;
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
    uint32_t padding;
};

// A row per hit; see `Labels`. The last two may be null.
HEP_SOA struct LabelsView {
    int32_t* cluster;
    uint8_t* is_seed;
    float* rho;
    int32_t* nearest_higher;
    float* delta;
};

// Without GENERAL, here and below, there are no tiles and no period.
template <bool GENERAL>
__device__ __forceinline__ Point point_of(const HitsView& hits, const Cuts& cuts, uint32_t rank,
                                          uint32_t row) {
    const int32_t layer = hits.layer[row];
    if (GENERAL && is_tile(hits, row)) return {hits.eta[row], hits.phi[row], layer, TILE | rank};
    const float x = hits.x[row], y = hits.y[row];
    return GENERAL && cuts.swaps_axes ? Point{y, x, layer, rank} : Point{x, y, layer, rank};
}

template <bool GENERAL>
__device__ __forceinline__ PlaneCuts plane_of(const Cuts& cuts, const Point& point) {
    PlaneCuts plane = cuts.silicon;
    if (GENERAL && point.rank >= TILE) plane = cuts.tiles;
    return plane;
}

__device__ __forceinline__ bool is_below_cut(const HitsView& hits, const Cuts& cuts, uint32_t row) {
    if (!cuts.has_energy_cut) return false;
    const float noise = hits.cut_noise ? hits.cut_noise[row] : sigma_of(hits, row);
    return hits.energy[row] < cuts.energy_cut * noise;
}

// It never falls as the coordinate rises, which is all that a search relies on.
__device__ __forceinline__ int32_t cell_of(float coordinate, float scale) {
    return __float2int_rd(fminf(fmaxf(coordinate * scale, -0x1p29f), 0x1p29f));
}

__device__ __forceinline__ uint32_t slot_of(const GridView& grid, const PlaneCuts& plane,
                                            int32_t layer, int32_t line, int32_t column) {
    const uint32_t turn = uint32_t(line) * plane.line_step + uint32_t(layer) * LAYER_STEP;
    return (__umulhi(turn, grid.n_slots) + uint32_t(column)) & (grid.n_slots - 1);
}

__device__ __forceinline__ uint32_t slot_of(const GridView& grid, const PlaneCuts& plane,
                                            const Point& point) {
    return slot_of(grid, plane, point.layer, cell_of(point.v, plane.line_scale),
                   cell_of(point.u, plane.column_scale));
}

// The squared distance of two points, and whether they can interact at all.
template <bool GENERAL>
struct Pair {
    float d2;
    bool interacts;

    __device__ __forceinline__ Pair(const PlaneCuts& plane, const Point& a, const Point& b)
        : d2(distance2(a.u - b.u, GENERAL ? wrap(plane.period, a.v - b.v) : a.v - b.v)),
          interacts((a.layer == b.layer) & (!GENERAL || (a.rank ^ b.rank) < TILE)) {}
};

// Calls visit(index, point) for at least the points within `radius` of `centre`, itself included.
// With a radius of up to one cell, no point comes twice.
template <bool GENERAL, typename Visit>
__device__ __forceinline__ void for_each_near(const GridView& grid, const PlaneCuts& plane,
                                              const Point& centre, float radius, Visit visit) {
    // The margin outweighs the rounding in a squared distance.
    const float half = radius * 1.00001f, half_v = GENERAL ? half + plane.wrap_margin : half;
    const int32_t column = cell_of(centre.u - half, plane.column_scale);
    const uint32_t width = cell_of(centre.u + half, plane.column_scale) - column + 1;
    const int32_t first_line = cell_of(centre.v - half_v, plane.line_scale);
    int32_t last_line = cell_of(centre.v + half_v, plane.line_scale);
    if (GENERAL) last_line = first_line + min(last_line - first_line, plane.n_lines - 1);
    const uint32_t n_points = grid.starts[grid.n_slots];
    // Three lines share a loop: their bounds load together, and lanes differ less in their totals.
    for (int32_t line = first_line; line <= last_line; line += 3) {
        uint32_t offsets[3], ends[3], total = 0;
#pragma unroll
        for (int32_t i = 0; i < 3; ++i) {
            const uint32_t first = slot_of(grid, plane, centre.layer, line + i, column);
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
            visit(index, point);
        }
    }
}
