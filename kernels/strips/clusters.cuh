// The cluster columns, for this crate's kernels and for those that read or write its results.
#pragma once

#include "common/base.cuh"

// How much of a set of cluster columns is in use.
HEP_SHARED struct ClusterCounts {
    uint32_t n_clusters;        // The rows; CMSSW's `nClusters`.
    uint32_t n_adcs;            // The amplitudes of all rows.
    uint32_t max_cluster_size;  // No row has more strips; CMSSW's `maxClusterSize`.
};

// Clusters as columns. Every row is a real cluster.
HEP_SOA struct ClustersView {
    ClusterCounts* counts;  // One element.
    uint32_t* det_id;       // The module; CMSSW's `clusterDetId`.
    uint16_t* first_strip;  // The first strip, 0 to 767; CMSSW's `firstStrip`.
    uint16_t* size;         // The number of strips; CMSSW's `clusterSize`.
    float* charge;          // The sum of the amplitudes.
    float* barycenter;      // The amplitude-weighted centre in strips; NaN at zero charge.
    uint32_t* adc_offset;   // Where the row's amplitudes begin in `adcs`.
    uint8_t* adcs;          // The amplitudes after gain of all rows, end to end.
};

// The columns that only CMSSW's layout has.
HEP_SOA struct PaddedClustersView {
    uint8_t* true_cluster;    // CMSSW's `trueCluster`: always 1.
    uint32_t* cluster_index;  // CMSSW's `clusterIndex`: the row's `adc_offset`.
    uint8_t* adcs;  // CMSSW's `clusterADCs`: amplitude `j` of row `i` is at `j * n_clusters + i`.
};

// The lengths of a set of cluster columns.
HEP_SHARED struct Capacity {
    uint32_t n_clusters;
    uint32_t n_adcs;
};
