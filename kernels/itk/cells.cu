// A counting sort of the hits by layer and azimuth. The order within a cell depends on which
// thread won an atomic; no result does, since seeds are chosen by a total order.
#include "itk/geometry.cuh"

// Counts the hits of each cell, and gives each hit its cell and its place there.
//
// Launch:   one thread per hit.
// Reads:    points, layers, shapes.
// Writes:   tickets[n] as (cell or NO_INDEX, place); adds to cell_counts and to wide_hits.
// Assumes:  cell_counts and wide_hits are zero.
// CPU twin: cpu::Cells::fill.
extern "C" __global__ void __launch_bounds__(HIT_BLOCK)
    itk_count_cells(Points points, const EventLayer* __restrict__ layers,
                    const LayerShape* __restrict__ shapes, uint32_t* __restrict__ cell_counts,
                    uint2* __restrict__ tickets, uint32_t* __restrict__ wide_hits, uint32_t n) {
    const uint32_t hit = hep::global_thread();
    if (hit >= n) return;
    const EventLayer layer = layers[points.layer[hit]];
    if (itk::is_too_wide(itk::width(points, hit), shapes[layer.shape])) {
        atomicAdd(wide_hits, 1u);
        tickets[hit] = make_uint2(NO_INDEX, 0);
        return;
    }
    const uint32_t cell = itk::cell_of(hep::atan2(points.y[hit], points.x[hit]), layer);
    tickets[hit] = make_uint2(cell, atomicAdd(&cell_counts[cell], 1u));
}

// Moves each hit to its place.
//
// Launch:   one thread per hit.
// Reads:    points, tickets[n], cell_starts.
// Writes:   positions as (x, y, z, r) and tags, for the hits that have a cell.
// Assumes:  cell_starts is the exclusive scan of the counts.
// CPU twin: cpu::Cells::fill.
extern "C" __global__ void __launch_bounds__(HIT_BLOCK)
    itk_place_hits(Points points, const uint2* __restrict__ tickets,
                   const uint32_t* __restrict__ cell_starts, float4* __restrict__ positions,
                   HitTag* __restrict__ tags, uint32_t slices, uint32_t n) {
    const uint32_t hit = hep::global_thread();
    if (hit >= n) return;
    const uint2 ticket = tickets[hit];
    if (ticket.x == NO_INDEX) return;
    const float4 at = itk::position(points, hit);
    const uint32_t place = cell_starts[ticket.x] + ticket.y;
    positions[place] = at;
    const float phi = hep::atan2(at.y, at.x);
    tags[place] = {hit, uint16_t(itk::slice_of(phi, slices)), points.layer[hit], phi,
                   itk::width(points, hit)};
}
