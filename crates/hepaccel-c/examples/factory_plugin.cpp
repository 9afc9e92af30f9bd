// Loads the work factory as a trigger framework would, and seeds events from four threads.
//
// Usage: factory_plugin PATH/libhepaccel.so [DEVICE]

#include <dlfcn.h>
#include <hepaccel.h>

#include <cmath>
#include <cstdio>
#include <future>
#include <memory>
#include <set>
#include <stdexcept>
#include <vector>

namespace {

const hepaccel_module* module;

void check(hepaccel_status status) {
    if (status != HEPACCEL_STATUS_OK) throw std::runtime_error(module->last_error());
}

// Four barrels, in mm.
const uint32_t layer_ids[] = {80000, 81000, 82000, 83000};
const uint8_t is_endcap[] = {0, 0, 0, 0};
const float radii[] = {34, 99, 160, 228};
const float z_min[] = {-400, -400, -400, -400}, z_max[] = {400, 400, 400, 400};
const hepaccel_column layers[] = {
    {"layer", HEPACCEL_U32, layer_ids, 4}, {"is_endcap", HEPACCEL_U8, is_endcap, 4},
    {"ref", HEPACCEL_F32, radii, 4},       {"min", HEPACCEL_F32, z_min, 4},
    {"max", HEPACCEL_F32, z_max, 4},
};
const char* connections = "inner,outer\n80000,81000\n81000,82000\n82000,83000\n";

// Tracks of 3 GeV in 2 T, fanned out from the origin. Hit 4 t + k is track t's on layer k.
struct Event {
    std::vector<uint64_t> id;
    std::vector<float> x, y, z;
    std::vector<uint32_t> layer;

    explicit Event(int n_tracks) {
        const double diameter = 2 * 3000 / (0.29997 * 2);
        for (int track = 0; track < n_tracks; ++track) {
            for (int k = 0; k < 4; ++k) {
                const double turn = std::asin(radii[k] / diameter);
                const double phi = 6.2 * track / n_tracks + turn;
                id.push_back(4 * track + k);
                x.push_back(radii[k] * std::cos(phi));
                y.push_back(radii[k] * std::sin(phi));
                z.push_back(diameter * turn * std::sin(track));
                layer.push_back(layer_ids[k]);
            }
        }
    }
};

// How many of the event's tracks have a seed.
size_t seed(const hepaccel_factory* factory, uint32_t code, int n_tracks) {
    const Event event(n_tracks);
    const size_t n = event.id.size();
    const hepaccel_column hits[] = {
        {"hit_id", HEPACCEL_U64, event.id.data(), n},   {"x", HEPACCEL_F32, event.x.data(), n},
        {"y", HEPACCEL_F32, event.y.data(), n},         {"z", HEPACCEL_F32, event.z.data(), n},
        {"layer", HEPACCEL_U32, event.layer.data(), n},
    };
    const char* settings = R"({"pt_min": 1.0})";
    hepaccel_buffer* buffer;
    check(code == HEPACCEL_RUN_GBTS
              ? module->buffer_gbts(hits, 5, layers, 5, connections, settings, &buffer)
              : module->buffer_triplets(hits, 5, settings, &buffer));
    const std::shared_ptr<hepaccel_buffer> buffer_owner(buffer, module->buffer_free);

    hepaccel_work* work;
    check(module->factory_create_work(factory, code, buffer, &work));
    const std::shared_ptr<hepaccel_work> work_owner(work, module->work_free);
    hepaccel_results* seeds;
    check(module->work_run(work, &seeds));
    const std::shared_ptr<hepaccel_results> seeds_owner(seeds, module->results_free);

    const void* hit_ids;
    size_t n_ids;
    check(module->results_column(seeds, "hit_ids", HEPACCEL_U64, &hit_ids, &n_ids));
    std::set<uint64_t> tracks;
    for (size_t at = 0; at < n_ids; ++at)
        tracks.insert(static_cast<const uint64_t*>(hit_ids)[at] / 4);
    return tracks.size();
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc < 2) throw std::runtime_error("usage: factory_plugin PATH/libhepaccel.so [DEVICE]");
    void* library = dlopen(argv[1], RTLD_NOW);
    void* entry = library ? dlsym(library, "hepaccel_load_module") : nullptr;
    if (!entry) throw std::runtime_error(dlerror());
    module = reinterpret_cast<decltype(&hepaccel_load_module)>(entry)();
    if (module->size < sizeof(hepaccel_module)) throw std::runtime_error("the library is too old");

    hepaccel_factory* factory;
    check(module->factory_new(module->factory_id, argc > 2 ? argv[2] : "auto", &factory));
    const std::shared_ptr<hepaccel_factory> factory_owner(factory, module->factory_free);
    std::printf("factory %#x serves", module->factory_id);
    for (size_t at = 0; const uint32_t code = module->factory_algorithm(factory, at); ++at) {
        std::printf(" %u", code);
    }
    std::printf("\n");

    hepaccel_buffer* model;
    hepaccel_work* nothing;
    check(module->buffer_layers(layers, 5, &model));
    const std::shared_ptr<hepaccel_buffer> model_owner(model, module->buffer_free);
    check(module->factory_create_work(factory, HEPACCEL_SIL_LAYERS_EXPORT, model, &nothing));

    const uint32_t codes[] = {HEPACCEL_FIND_SEEDS, HEPACCEL_MAKE_SEEDS, HEPACCEL_RUN_GBTS,
                              HEPACCEL_RUN_GBTS};
    std::vector<std::future<size_t>> threads;
    for (int at = 0; at < 4; ++at) {
        threads.push_back(std::async(std::launch::async, seed, factory, codes[at], 20 + at));
    }
    bool has_missed = false;
    for (size_t at = 0; at < 4; ++at) {
        const size_t n_found = threads[at].get();
        std::printf("job %u found %zu of %zu tracks\n", codes[at], n_found, 20 + at);
        has_missed |= n_found != 20 + at;
    }
    return has_missed;
} catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
