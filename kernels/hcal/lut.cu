// The trigger's linearisation tables.
#include "channel.cuh"

HEP_SHARED constexpr uint32_t LUT_MAX = 1023;

// The bits of LutChannel's flags, beside IS_QIE8 and SATURATES.
HEP_SHARED constexpr uint32_t LUT_ZEROED = 4;
HEP_SHARED constexpr uint32_t LUT_FINE_GRAIN = 8;
HEP_SHARED constexpr uint32_t LUT_DEEP = 16;

// What holds for all the entries of one table.
HEP_SHARED struct LutChannel {
    uint32_t slot;
    uint32_t first_entry;
    uint32_t n_entries;
    uint32_t flags;
    float resp_corr;
    float rcalib;
    // The step in GeV and cosh(eta), or the nominal gain and the granularity.
    float divisors[2];
    // How far above the pedestal entries stay 0, in fC.
    float margin;
    float fc_per_photoelectron;
    float saturation[3];
};

HEP_SHARED struct LutFactors {
    float containment;
    float one_sample_containment;
};

namespace hcal {

__device__ __forceinline__ float mean(float a, float b, float c, float d) {
    return (a + b + c + d) * 0.25f;
}

__device__ __forceinline__ uint32_t level(const LutChannel& channel, const LutFactors& factors,
                                          float charge, float pedestal, float gain) {
    const float pixels = factors.one_sample_containment * charge / channel.fc_per_photoelectron;
    const float* c = channel.saturation;
    const float saturation =
        channel.flags & SATURATES ? c[0] + c[1] * pixels + c[2] * pixels * pixels : 1.0f;
    const float energy =
        (charge - pedestal) * gain * channel.rcalib * saturation * factors.containment;
    const float steps = energy / channel.divisors[0] / channel.divisors[1];
    const bool counts = charge > pedestal + channel.margin && steps > 0.0f;
    return counts ? uint32_t(fminf(steps, float(LUT_MAX))) : 0;
}

__device__ __forceinline__ uint32_t with_flags(const LutChannel& channel, uint32_t level) {
    if (!(channel.flags & LUT_FINE_GRAIN)) return level;
    const bool is_deep = channel.flags & LUT_DEEP;
    return level | (is_deep || level < 16) << 12 | (is_deep && level >= 80) << 13 |
           (level >= 64 ? 3 << 14 : 0);
}

}  // namespace hcal

// Fills each channel's table, from means over the four capacitors.
//
// Launch:   a block of QIE11_CODES threads per channel, no shared memory.
// Reads:    channels[gridDim.x], their conditions, and lut_corrs by dense index, which may be null.
// Writes:   entries, every element of every channel's stretch.
// Assumes:  every table has the channels that are not LUT_ZEROED.
// CPU twin: lut::entries::on_cpu, bit for bit.
extern "C" __global__ void hcal_lut(const LutChannel* __restrict__ channels,
                                    ConditionsView conditions, const float* __restrict__ lut_corrs,
                                    LutFactors factors, uint16_t* __restrict__ entries) {
    using namespace hcal;
    const LutChannel channel = channels[blockIdx.x];
    const uint32_t code = threadIdx.x;
    if (code >= channel.n_entries) return;
    uint32_t entry = 0;
    if (!(channel.flags & LUT_ZEROED)) {
        const float centre = conditions.bin_centres[first_centre(channel.flags) + code];
        const auto charge = [&](uint32_t cap) {
            const uint32_t range = range_of(channel.flags, code);
            const float2 line = qie_line(conditions.qie_data, channel.slot, cap, range);
            return (centre - line.x) / line.y;
        };
        const float lut_corr = lut_corrs ? lut_corrs[channel.slot] : 1.0f;
        const auto corrected = [&](float gain) { return lut_corr * (gain * channel.resp_corr); };
        const float4 p = conditions.effective_pedestals[2 * channel.slot];
        const float4 g = conditions.gains[channel.slot];
        const float gain = mean(corrected(g.x), corrected(g.y), corrected(g.z), corrected(g.w));
        const float mean_charge = mean(charge(0), charge(1), charge(2), charge(3));
        const float pedestal = mean(p.x, p.y, p.z, p.w);
        entry = with_flags(channel, level(channel, factors, mean_charge, pedestal, gain));
    }
    entries[channel.first_entry + code] = entry;
}
