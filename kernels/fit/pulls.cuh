// What the two halves of a gradient's second pass share.
#pragma once

#include "common/base.cuh"

// What the events hand back to their responses.
HEP_SHARED struct Pulls {
    // The derivative by the logarithm of an event's weight or, where a response is 0, by that.
    float* values;
    // For each group, a bit for each event that has a response of 0 or is not filled.
    uint32_t* zeros;
};
