// What the seeding kernels and the host share. Units: mm, GeV, radians.
#pragma once

#include "common/base.cuh"

// The block size of the kernels that give each hit a thread.
HEP_SHARED constexpr uint32_t HIT_BLOCK = 256;
// Marks a hit that lies in no cell, and the end of a list.
HEP_SHARED constexpr uint32_t NO_INDEX = 0xFFFFFFFF;
// The greatest coordinate of a hit, and its least distance from the beam line.
HEP_SHARED constexpr float MAX_LENGTH = 100000.0f;
HEP_SHARED constexpr float MIN_RADIUS = 0.001f;
// An event in which one middle hit has more doublets than this is refused.
HEP_SHARED constexpr uint32_t MAX_DOUBLETS_PER_MIDDLE = 16384;

// The hits, in the order of their ids, so that ties broken by index ignore the row order.
HEP_SHARED struct Points {
    const float* x;
    const float* y;
    const float* z;
    // Null if the event has no cluster widths.
    const float* width;
    // Index of each hit's `EventLayer`.
    const uint16_t* layer;
};

// What a sorted hit has besides its position.
HEP_SHARED struct alignas(16) HitTag {
    // Its index among the `Points`.
    uint32_t hit;
    uint16_t slice;
    uint16_t layer;
    float phi;
    float width;
};

// A layer of the detector model.
HEP_SHARED struct LayerShape {
    float reference;
    float min;
    float max;
    uint32_t is_barrel;
    uint32_t is_middle;
};

// A layer that has hits in this event, cut into equal cells in azimuth.
HEP_SHARED struct EventLayer {
    // Index of its `LayerShape`.
    uint32_t shape;
    uint32_t first_cell;
    uint32_t cells;
    // The radii between which its hits lie.
    float r_min;
    float r_max;
};

// The region's azimuths at the beam line: those within `span` anticlockwise of `first`.
HEP_SHARED struct Sector {
    uint32_t is_whole;
    float first;
    float span;
};

// The settings, in the form in which the cuts use them.
HEP_SHARED struct Cuts {
    uint32_t slices;
    uint32_t seeds_per_middle;
    uint32_t has_widths;
    float z_min;
    float z_max;
    float tau_max;
    // The signed bounds on tau of the region.
    float tau_low;
    float tau_high;
    float length_min;
    float dr_max;
    // Limits on (sin(dphi) / transverse length)^2, for |tau| below and above 4.
    float bend_central;
    float bend_forward;
    // pT per diameter of the track's circle.
    float pt_per_diameter;
    float inverse_pt_max;
    float d0_max;
    Sector sector;
};

// Three hit indices from the inside out, the squared impact parameter, and the signed 1/pT.
HEP_SHARED struct Seed {
    uint32_t inner;
    uint32_t middle;
    uint32_t outer;
    float quality;
    float inverse_pt;
};

// What a seed tells of its track, at the beam line.
HEP_SHARED struct SeedParameters {
    float quality;
    float pt;
    float eta;
    float phi;
    float z0;
    float d0;
};

// A triplet seed as it leaves the search: three hit indices from the inside out.
HEP_SHARED struct TripletRecord {
    uint32_t hits[3];
    SeedParameters parameters;
};

// What a middle hit keeps of a partner: its place in the conformal plane, and its slope.
HEP_SHARED struct Doublet {
    float u;
    float v;
    float slope;
    float slope_variance;
    float inverse_length;
    // The partner's radius in a barrel, its z on a disc.
    float depth;
    // Twice the partner's hit index, plus 1 in a barrel.
    uint32_t partner;
};

// An inner and an outer doublet that fit a circle, by their places in the middle hit's lists.
HEP_SHARED struct Triplet {
    float inverse_pt;
    float quality;
    uint16_t inner;
    uint16_t outer;
};

// Sums over an event; zero before the first kernel.
HEP_SHARED struct Totals {
    uint64_t inner_doublets;
    uint64_t outer_doublets;
    // Spill slots asked for. If there are fewer, the event must run again.
    uint64_t spill_needed;
    uint32_t middle_hits;
    uint32_t wide_hits;
    uint32_t seeds;
    uint32_t too_dense;
};
