// What every kernel file includes.
#pragma once

#include <cstdint>

// Marks a struct or constexpr number that the build also declares in Rust.
#define HEP_SHARED
// Marks a shared struct of column pointers, for which Rust also gets a set of columns.
#define HEP_SOA

namespace hep {

constexpr uint32_t WARP = 32;
constexpr uint32_t FULL_WARP = 0xffffffffu;

// The thread's place in a one-dimensional grid.
__device__ __forceinline__ uint32_t global_thread() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ __forceinline__ uint32_t lane() { return threadIdx.x % WARP; }

// The warp's lanes below this thread's, as a mask.
__device__ __forceinline__ uint32_t lanes_below() { return (1u << lane()) - 1; }

}  // namespace hep
