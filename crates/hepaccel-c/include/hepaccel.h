// The C interface of hepaccel. Generated from crates/hepaccel-c/src: do not edit.
//
// - A call that can fail returns a status, and hepaccel_last_error() then says why.
// - A handle comes back through the last argument, and is NULL after a failure. Free it once with
//   its own function, which takes NULL too. Only one thread at a time may use a handle, unless the
//   call takes it as const.
// - Strings end in 0 and are UTF-8. Arrays are in host memory, must not change during a call, and
//   are not kept after it.
// - `settings` is a JSON object such as {"kappa": 8}, or NULL for the defaults.
// - `device` is "cpu", "cuda", "cuda:N", or "auto" or NULL for a GPU if there is one.

// clang-format off

#ifndef HEPACCEL_H
#define HEPACCEL_H

#include <stddef.h>
#include <stdint.h>

// The id of the ITk factory, as in ATLAS's trigger.
#define HEPACCEL_ITK_FACTORY 270532608

// The job that stores a detector model. It makes no work item.
#define HEPACCEL_SIL_LAYERS_EXPORT 10020

// The job that finds triplet seeds, with explicit copies.
#define HEPACCEL_FIND_SEEDS 14000

// The job that finds the same seeds through managed memory.
#define HEPACCEL_MAKE_SEEDS 14001

// The job that finds graph-based seeds.
#define HEPACCEL_RUN_GBTS 16000

// How a call ended. Later releases may add failures.
typedef enum hepaccel_status {
  // It succeeded.
  HEPACCEL_STATUS_OK = 0,
  // An argument, a setting or the data cannot be used. The handle is still usable.
  HEPACCEL_STATUS_INVALID = 1,
  // The GPU is missing, or failed.
  HEPACCEL_STATUS_GPU = 2,
  // The GPU has too little memory. The handle is still usable.
  HEPACCEL_STATUS_OUT_OF_MEMORY = 3,
  // A fault in hepaccel. Free the handle, and please report the message.
  HEPACCEL_STATUS_INTERNAL = 4,
} hepaccel_status;

// The input of a job. It owns a copy of its data, and threads may share it.
typedef struct hepaccel_buffer hepaccel_buffer;

// Turns job codes and buffers into work items. Any number of threads may use it at once.
typedef struct hepaccel_factory hepaccel_factory;

// HCAL conditions for any run, and method-0 reconstruction with them.
typedef struct hepaccel_hcal hepaccel_hcal;

// CLUE, and the measuring of its clusters.
typedef struct hepaccel_hgcal hepaccel_hgcal;

// Columns and warnings. They outlive the handle that made them.
typedef struct hepaccel_results hepaccel_results;

// A monolith on its device, with room for its weights.
typedef struct hepaccel_splines hepaccel_splines;

// A strip clusterizer.
typedef struct hepaccel_strips hepaccel_strips;

// The strip tracker's conditions and cabling. Clusterizers on any threads share them.
typedef struct hepaccel_tracker hepaccel_tracker;

// A job that is ready to run, once.
typedef struct hepaccel_work hepaccel_work;

// The type of a column's elements: one of `HEPACCEL_U8` to `HEPACCEL_F32`.
typedef uint32_t hepaccel_type;

// A named array in host memory.
typedef struct hepaccel_column {
  // Its name.
  const char *name;
  // The type of its elements.
  hepaccel_type element;
  // Its first element.
  const void *data;
  // The number of elements.
  size_t len;
} hepaccel_column;

// The work factory's functions, each as the one named `hepaccel_` and the member's name.
// Later releases only append members.
typedef struct hepaccel_module {
  // The size of this struct in the library that was loaded.
  size_t size;
  // The id of its factory.
  uint32_t factory_id;
  const char *(*last_error)(void);
  enum hepaccel_status (*factory_new)(uint32_t, const char*, struct hepaccel_factory**);
  uint32_t (*factory_algorithm)(const struct hepaccel_factory*, size_t);
  enum hepaccel_status (*factory_create_work)(const struct hepaccel_factory*,
                                              uint32_t,
                                              const struct hepaccel_buffer*,
                                              struct hepaccel_work**);
  void (*factory_free)(struct hepaccel_factory*);
  enum hepaccel_status (*buffer_layers)(const struct hepaccel_column*,
                                        size_t,
                                        struct hepaccel_buffer**);
  enum hepaccel_status (*buffer_triplets)(const struct hepaccel_column*,
                                          size_t,
                                          const char*,
                                          struct hepaccel_buffer**);
  enum hepaccel_status (*buffer_gbts)(const struct hepaccel_column*,
                                      size_t,
                                      const struct hepaccel_column*,
                                      size_t,
                                      const char*,
                                      const char*,
                                      struct hepaccel_buffer**);
  void (*buffer_free)(struct hepaccel_buffer*);
  uint64_t (*work_id)(const struct hepaccel_work*);
  enum hepaccel_status (*work_run)(struct hepaccel_work*, struct hepaccel_results**);
  void (*work_free)(struct hepaccel_work*);
  enum hepaccel_status (*results_column)(const struct hepaccel_results*,
                                         const char*,
                                         hepaccel_type,
                                         const void**,
                                         size_t*);
  const char *(*results_warning)(const struct hepaccel_results*, size_t);
  void (*results_free)(struct hepaccel_results*);
} hepaccel_module;

// One FED's raw data.
typedef struct hepaccel_fragment {
  // The FED.
  uint16_t fed_id;
  // From its DAQ header to its trailer.
  const uint8_t *bytes;
  // The number of bytes.
  size_t len;
} hepaccel_fragment;

// `uint8_t`. Flags are 0 or 1.
#define HEPACCEL_U8 1

// `uint16_t`.
#define HEPACCEL_U16 2

// `uint32_t`.
#define HEPACCEL_U32 3

// `uint64_t`.
#define HEPACCEL_U64 4

// `int16_t`.
#define HEPACCEL_I16 5

// `int32_t`.
#define HEPACCEL_I32 6

// `float`.
#define HEPACCEL_F32 7

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Opens a manifest of conditions files, in YAML or, if named `.toml`, in TOML.
enum hepaccel_status hepaccel_hcal_new(const char *manifest,
                                       const char *settings,
                                       const char *device,
                                       struct hepaccel_hcal **hcal);

// Reconstructs digis of one run, of 8 or 10 `samples` each.
//
// In: `raw_id` U32 and `soi` U8 for each digi; `adc` U8 and `capid` U8 for each sample.
// Out: `energy` F32 in GeV, `time` F32 in ns and `status` U8, which is 0 for a sound hit.
enum hepaccel_status hepaccel_hcal_run(struct hepaccel_hcal *hcal,
                                       uint32_t run,
                                       size_t samples,
                                       const struct hepaccel_column *digis,
                                       size_t n_columns,
                                       struct hepaccel_results **results);

// The name of a hit's `status`, such as `ok`, or NULL for an unknown code.
const char *hepaccel_hcal_status_name(uint8_t status);

// Frees it.
void hepaccel_hcal_free(struct hepaccel_hcal *hcal);

// Makes a clusterer.
enum hepaccel_status hepaccel_hgcal_new(const char *settings,
                                        const char *device,
                                        struct hepaccel_hgcal **hgcal);

// Clusters an event's hits, in cm, GeV and ns.
//
// In: `x`, `y`, `energy` F32 and `layer` I32. Optionally `detid` U32; `z`, `sigma_noise`, `cut_noise`,
// `time`, `time_error` F32; for scintillator `eta`, `phi` F32 and `ieta`, `iphi` I32.
// With `cluster` I32, and optionally `is_seed` U8, those labels are measured and CLUE does not run.
//
// Out, for each cluster: `cluster`, `layer` I32; `seed_detid`, `cells` U32; `energy`, `x`, `y`, `z` F32.
// For each hit: `hit_cluster` I32, which is -1 for noise, `hit_is_seed` U8 and `hit_rho` F32.
// Times, and the settings that begin with `report_`, add further columns.
enum hepaccel_status hepaccel_hgcal_run(struct hepaccel_hgcal *hgcal,
                                        const struct hepaccel_column *hits,
                                        size_t n_columns,
                                        struct hepaccel_results **results);

// Frees it.
void hepaccel_hgcal_free(struct hepaccel_hgcal *hgcal);

// Makes and configures the factory of that id.
enum hepaccel_status hepaccel_factory_new(uint32_t id,
                                          const char *device,
                                          struct hepaccel_factory **factory);

// The job code at a position from 0 among those that the factory serves, or 0 past the last.
uint32_t hepaccel_factory_algorithm(const struct hepaccel_factory *factory, size_t position);

// Takes a job. `work` becomes NULL for one that leaves nothing to run.
enum hepaccel_status hepaccel_factory_create_work(const struct hepaccel_factory *factory,
                                                  uint32_t code,
                                                  const struct hepaccel_buffer *buffer,
                                                  struct hepaccel_work **work);

// Frees it. Its work items can still run.
void hepaccel_factory_free(struct hepaccel_factory *factory);

// A detector model, for `HEPACCEL_SIL_LAYERS_EXPORT`.
//
// In: `layer` U32, `is_endcap` U8, and `ref`, `min`, `max` F32 in mm: a barrel's radius and its ends
// in z, or a disc's z and its ends in radius. Optionally `is_middle` U8.
enum hepaccel_status hepaccel_buffer_layers(const struct hepaccel_column *layers,
                                            size_t n_columns,
                                            struct hepaccel_buffer **buffer);

// An event, for `HEPACCEL_FIND_SEEDS` or `HEPACCEL_MAKE_SEEDS`.
//
// In: `hit_id` U64, `x`, `y`, `z` F32 in mm, `layer` U32, and optionally `width` F32 in mm.
enum hepaccel_status hepaccel_buffer_triplets(const struct hepaccel_column *hits,
                                              size_t n_columns,
                                              const char *settings,
                                              struct hepaccel_buffer **buffer);

// An event with its detector, for `HEPACCEL_RUN_GBTS`. `connections` is the text of a connection table.
enum hepaccel_status hepaccel_buffer_gbts(const struct hepaccel_column *hits,
                                          size_t n_hit_columns,
                                          const struct hepaccel_column *layers,
                                          size_t n_layer_columns,
                                          const char *connections,
                                          const char *settings,
                                          struct hepaccel_buffer **buffer);

// Frees it. Work items keep what they need.
void hepaccel_buffer_free(struct hepaccel_buffer *buffer);

// The item's id: 0, 100, 200 and so on within a factory.
uint64_t hepaccel_work_id(const struct hepaccel_work *work);

// Runs the item, and waits for it. Items may run on many threads at once.
//
// Out: `hit_ids` U64, inside out, and `offsets` U32, where each seed begins in them and the last ends.
// For each seed: `quality`, `pt` in GeV, `eta`, `phi`, and `z0` and `d0` in mm, all F32.
enum hepaccel_status hepaccel_work_run(struct hepaccel_work *work,
                                       struct hepaccel_results **results);

// Frees it.
void hepaccel_work_free(struct hepaccel_work *work);

// The one symbol that a framework looks up after `dlopen`.
const struct hepaccel_module *hepaccel_load_module(void);

// Finds a column, whose type must be `element`. Its data is valid until the results are freed.
enum hepaccel_status hepaccel_results_column(const struct hepaccel_results *results,
                                             const char *name,
                                             hepaccel_type element,
                                             const void **data,
                                             size_t *len);

// The column at a position from 0, or NULL past the last.
const struct hepaccel_column *hepaccel_results_column_at(const struct hepaccel_results *results,
                                                         size_t position);

// The warning at a position from 0, or NULL past the last. They tell of all that was left out.
const char *hepaccel_results_warning(const struct hepaccel_results *results, size_t position);

// Frees results.
void hepaccel_results_free(struct hepaccel_results *results);

// Packs and uploads MaCh3's flat arrays, which go by their names there.
//
// In: `coeff_x` F32, `coeff_many` F32, `nKnots_arr` U32, `paramNo_arr` I16 and `nParamPerEvent` U32.
// For linear responses, also `coeff_TF1_many` F32, `paramNo_TF1_arr` I16 and `nParamPerEvent_tf1` U32.
enum hepaccel_status hepaccel_splines_new(size_t n_dials,
                                          const struct hepaccel_column *arrays,
                                          size_t n_arrays,
                                          const char *settings,
                                          const char *device,
                                          struct hepaccel_splines **splines);

// Loads a file that `hepaccel splines pack` wrote.
enum hepaccel_status hepaccel_splines_open(const char *path,
                                           const char *settings,
                                           const char *device,
                                           struct hepaccel_splines **splines);

// The number of dials.
size_t hepaccel_splines_n_dials(const struct hepaccel_splines *splines);

// The number of weights: one for each event or, with the setting `per_dial`, for each event and dial.
size_t hepaccel_splines_n_weights(const struct hepaccel_splines *splines);

// The bytes of GPU memory that it holds; 0 on the CPU.
size_t hepaccel_splines_device_bytes(const struct hepaccel_splines *splines);

// Starts a step at a value for each dial, and does not wait for a GPU.
//
// `segments` has each dial's segment from 0, or is NULL to have them found.
enum hepaccel_status hepaccel_splines_start(struct hepaccel_splines *splines,
                                            const float *values,
                                            const int16_t *segments,
                                            size_t n_dials);

// Waits for the latest step, and points `weights` at its weights, in pinned memory if on a GPU.
// They are valid until the next call that changes the handle.
enum hepaccel_status hepaccel_splines_weights(struct hepaccel_splines *splines,
                                              const float **weights);

// Frees it.
void hepaccel_splines_free(struct hepaccel_splines *splines);

// Why this thread's latest failed call failed. It is valid until the thread's next failure.
const char *hepaccel_last_error(void);

// The library's version, such as `0.1.0`.
const char *hepaccel_version(void);

// Describes the tracker. Only raw data needs the cabling, which may have no columns.
//
// Conditions, for each strip: `det_id` U32, `strip` U16, `noise` F32 in ADC counts, `gain` F32, `bad` U8.
// Cabling, for each APV pair: `det_id` U32, `apv_pair` U8, `fed_id` U16, `fed_ch` U8.
enum hepaccel_status hepaccel_tracker_new(const struct hepaccel_column *conditions,
                                          size_t n_conditions_columns,
                                          const struct hepaccel_column *cabling,
                                          size_t n_cabling_columns,
                                          struct hepaccel_tracker **tracker);

// Frees it. Its clusterizers keep what they need.
void hepaccel_tracker_free(struct hepaccel_tracker *tracker);

// Makes a clusterizer.
enum hepaccel_status hepaccel_strips_new(const struct hepaccel_tracker *tracker,
                                         const char *settings,
                                         const char *device,
                                         struct hepaccel_strips **strips);

// Clusters an event's digis.
//
// In: `det_id` U32, `strip` U16, `adc` U16.
// Out, for each cluster: `det_id` U32, `first_strip` U16, `size` U16, `charge` F32, `barycenter` F32,
// and `adc_offset` U32, where its amplitudes begin in `adcs` U8.
enum hepaccel_status hepaccel_strips_run_digis(struct hepaccel_strips *strips,
                                               const struct hepaccel_column *digis,
                                               size_t n_columns,
                                               struct hepaccel_results **results);

// Clusters an event's raw data. Each damaged fragment or channel is left out, with a warning.
//
// Out: as for digis.
enum hepaccel_status hepaccel_strips_run_raw(struct hepaccel_strips *strips,
                                             const struct hepaccel_fragment *fragments,
                                             size_t n_fragments,
                                             struct hepaccel_results **results);

// Frees it.
void hepaccel_strips_free(struct hepaccel_strips *strips);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* HEPACCEL_H */
