// What the kernels of graph-based seeding and the host share. Units: mm, GeV, radians.
//
// A node is a hit, named by its place among the sorted hits. An edge joins two nodes, and a link
// two edges that share a node. Only links are stored: most edges have none.
#pragma once

#include "itk/types.cuh"

// An event past one of these limits is refused.
HEP_SHARED constexpr uint32_t MAX_EDGES_PER_NODE = 16384;
HEP_SHARED constexpr uint32_t MAX_LINKS = 1 << 27;
// The edges of the longest chain.
HEP_SHARED constexpr uint32_t MAX_LEVEL = 63;
HEP_SHARED constexpr uint32_t MAX_STEPS_PER_HEAD = 1 << 20;
// The filter steps of all those heads that take more than `FEW_STEPS`.
HEP_SHARED constexpr uint32_t MAX_STEPS = 1 << 30;
HEP_SHARED constexpr uint32_t FEW_STEPS = 256;

// Flags of a `Partner`: it is a barrel; a barrel lies between the two; it is the outer of the two.
HEP_SHARED constexpr uint32_t PARTNER_IS_BARREL = 1;
HEP_SHARED constexpr uint32_t PARTNER_SKIPS = 2;
HEP_SHARED constexpr uint32_t PARTNER_IS_OUTER = 4;

// A layer as seen from one that is connected to it.
HEP_SHARED struct Partner {
    EventLayer layer;
    // Where along the beam line its hits lie.
    float z_min;
    float z_max;
    uint32_t flags;
};

// The connections of an `EventLayer`.
HEP_SHARED struct GraphLayer {
    // Its `Partner`s: the inner ones, then the outer ones in the order of their hits. A layer that
    // lacks either kind has none, since no link can meet there.
    uint32_t first_partner;
    uint32_t partners;
    uint32_t is_barrel;
    // Whether the connection table names it.
    uint32_t is_connected;
};

// The settings, in the form in which the cuts use them.
HEP_SHARED struct GraphCuts {
    uint32_t has_widths;
    uint32_t min_level;
    // Enough bits for the index of any hit.
    uint32_t hit_bits;
    // Bounds on where an edge's line is at r = 0, and at `FAR_RADIUS`.
    float z_min;
    float z_max;
    float far_min;
    float far_max;
    // Limits on |dphi / dr|, for |tau| below and above 4.
    float bend_central;
    float bend_forward;
    float tau_ratio_max;
    float dphi_max;
    float dcurvature_max;
    float d0_max;
    float triplet_d0_max;
    // The greatest 1 / diameter of a link's circle, and that below which its track is stiff.
    float inverse_diameter_max;
    float inverse_diameter_stiff;
    // The filter's greatest curvature, and its scattering angle per curvature.
    float curvature_max;
    float scattering;
    float pt_per_diameter;
    float eta_min;
    float eta_max;
    Sector sector;
};

HEP_SHARED constexpr float FAR_RADIUS = 550.0f;

// An edge that ends at the node in hand, with its rough e^-eta and dphi / dr.
HEP_SHARED struct InnerEdge {
    float exp_eta;
    float bend;
    // Four times its inner node, plus the flags PARTNER_IS_BARREL and PARTNER_SKIPS.
    uint32_t node;
};

// A node's links are stored together, in the order of their outer nodes. So those of one outer edge
// are a run, and the run's first link stands for that edge.
HEP_SHARED struct alignas(8) Link {
    uint32_t inner;
    uint32_t middle;
    uint32_t outer;
    // The run of its inner edge, which is empty if that edge has no neighbour.
    uint32_t next;
    uint16_t next_length;
    // The length of the run that it starts, or 0.
    uint16_t run_length;
    // The level of its inner edge, or 0 until that is known.
    uint8_t level;
    // The level of the head that removed its inner or its outer edge, or 0.
    uint8_t inner_removed_by;
    uint8_t outer_removed_by;
    // Bits 0, 1 and 2: whether the inner, the middle and the outer node are in barrels.
    uint8_t barrels;
};

// The best branch of a head.
HEP_SHARED struct Candidate {
    // Lower is better, and no two are equal.
    uint64_t rank;
    // Its nodes, from the inside out, in a list that all share.
    uint32_t first_node;
    uint32_t nodes;
};

// A seed before it has its place in the output.
HEP_SHARED struct Draft {
    uint32_t first_node;
    // The position among its candidate's nodes of the one it leaves out, or NO_INDEX.
    uint32_t left_out;
    SeedParameters parameters;
};

// What orders the drafts: the candidate's rank, then `part`.
HEP_SHARED struct alignas(16) DraftKey {
    uint64_t rank;
    uint32_t part;
    uint32_t nodes;
};

// How many of each thing there is room for.
HEP_SHARED struct GraphRoom {
    uint64_t spill;
    uint32_t links;
    uint32_t levels;
    uint32_t heads_per_level;
    uint32_t candidates;
    uint32_t candidate_nodes;
    uint32_t unused;
};

// Sums over an event; zero before the first kernel. They count on past the room that there is, and
// the event then runs again.
HEP_SHARED struct GraphTotals {
    uint64_t links;
    uint64_t spill;
    uint64_t steps;
    // The number of candidates, and in the high half that of their nodes.
    uint64_t candidates;
    uint32_t wide_hits;
    uint32_t edges;
    uint32_t levels;
    uint32_t seeds;
    uint32_t seed_hits;
    uint32_t too_dense;
    uint32_t heads[MAX_LEVEL + 1];
};

// The graph of an event, and what the kernels make of it.
HEP_SHARED struct GraphMemory {
    const GraphLayer* layers;
    const Partner* partners;
    // The first link of each node, and their number.
    uint2* node_links;
    Link* links;
    InnerEdge* spill;
    // `room.heads_per_level` slots for each level from 1 on.
    uint32_t* heads;
    Candidate* candidates;
    uint32_t* candidate_nodes;
    // The rank of the best candidate that has each node.
    uint64_t* owners;
    // Room for two for each candidate.
    Draft* drafts;
    DraftKey* draft_keys;
    GraphTotals* totals;
    GraphRoom room;
};
