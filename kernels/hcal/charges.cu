#include "channel.cuh"

// Converts every sample's ADC code to a charge.
//
// Launch:   one thread per sample, any block size, no shared memory.
// Reads:    digis[n_samples / samples_per_digi], and the conditions of their channels.
// Writes:   charges[n_samples] in fC, every element; NaN for a faulty channel, code or capacitor.
// Assumes:  slopes are not zero, checked when conditions are read.
// CPU twin: cpu::charges, bit for bit.
extern "C" __global__ void hcal_charges(DigisView digis, ConditionsView conditions,
                                        uint32_t samples_per_digi, uint32_t n_samples,
                                        float* __restrict__ charges) {
    using namespace hcal;
    const uint32_t i = hep::global_thread();
    if (i >= n_samples) return;
    const ChannelSetup setup = find_setup(conditions.setups, digis.raw_id[i / samples_per_digi]);
    const uint32_t code = digis.adc[i], cap = digis.capid[i], range = range_of(setup.flags, code);
    float charge = not_a_number();
    if (setup.status == STATUS_OK && cap < 4 && range < 4) {
        const float2 line = qie_line(conditions.qie_data, setup.slot, cap, range);
        charge = (conditions.bin_centres[first_centre(setup.flags) + code] - line.x) / line.y;
    }
    charges[i] = charge;
}
