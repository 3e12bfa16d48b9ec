// epifuse for C99 and later. docs/bindings.md is its manual, and docs/ops.md defines each stage.
//
// A pipeline is an array: a source, then its stages. Tensors and stages are plain values that own nothing, so
// the memory that they describe must outlive the calls that use them. Making one never fails: a wrong
// argument is reported by the call that runs it. No exception leaves these functions.
#ifndef EPIFUSE_EPIFUSE_H
#define EPIFUSE_EPIFUSE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
// NOLINTBEGIN(modernize-use-using)

typedef enum epifuse_status {
  EPIFUSE_SUCCESS = 0,
  /// A wrong argument, in which case nothing was written, or a failure of the backend.
  EPIFUSE_ERROR = 1,
  EPIFUSE_NOT_INITIALIZED = 2
} epifuse_status;

/// Why this thread's latest failed call failed. It is valid until another fails.
const char* epifuse_error_message(void);

const char* epifuse_version(void);
/// "serial", "openmp", "cuda" or "hip".
const char* epifuse_backend(void);

/// Starts Kokkos, unless the application has. Calls may nest, and the `epifuse_finalize` that matches the
/// first stops Kokkos only if that one started it. Kokkos cannot start again.
epifuse_status epifuse_initialize(void);
epifuse_status epifuse_finalize(void);

// Tensors

enum { EPIFUSE_MAX_RANK = 6 };

enum epifuse_type {
  /// An optional argument that is left out. A tensor of all zeros is one.
  EPIFUSE_NONE = 0,
  EPIFUSE_F32,
  EPIFUSE_F64,
  EPIFUSE_F16,
  EPIFUSE_BF16,
  EPIFUSE_F8_E4M3,
  EPIFUSE_F8_E5M2,
  EPIFUSE_E8M0,
  EPIFUSE_S32,
  EPIFUSE_S8,
  EPIFUSE_U8,
  /// Only for dropout's seed and offset.
  EPIFUSE_S64,
  /// What `epifuse_number` and `epifuse_integer` make.
  EPIFUSE_NUMBER,
  EPIFUSE_INTEGER
};

/// A call runs where its source is, and all of its tensors must be there. Managed memory may be given as
/// either.
enum epifuse_memory { EPIFUSE_HOST_MEMORY = 0, EPIFUSE_DEVICE_MEMORY = 1 };

typedef struct epifuse_tensor {
  void* data;
  int memory;
  int type;
  int rank;
  int64_t extents[EPIFUSE_MAX_RANK];
  /// In elements, of any sign.
  int64_t strides[EPIFUSE_MAX_RANK];
  double number;
  int64_t integer;
} epifuse_tensor;

epifuse_tensor epifuse_none(void);
epifuse_tensor epifuse_row_major(const void* data, int memory, int type, int rank, const int64_t* extents);
epifuse_tensor epifuse_column_major(const void* data, int memory, int type, int rank, const int64_t* extents);
epifuse_tensor epifuse_strided(const void* data, int memory, int type, int rank, const int64_t* extents,
                               const int64_t* strides);
/// The last two axes exchanged, with no copy.
epifuse_tensor epifuse_transpose(epifuse_tensor tensor);
/// One value a row: the tensor with an axis of 1 appended.
epifuse_tensor epifuse_per_row(epifuse_tensor tensor);

/// A host value for an operand or a scalar. A scalar may also be a tensor of one element, which is read when
/// the kernel runs.
epifuse_tensor epifuse_number(double value);
epifuse_tensor epifuse_integer(int64_t value);

// Sources and stages

typedef struct epifuse_stage {
  int64_t opaque[200];
} epifuse_stage;

epifuse_stage epifuse_source(epifuse_tensor x);
epifuse_stage epifuse_matmul(epifuse_tensor a, epifuse_tensor b);

/// An activation and its parameters.
typedef struct epifuse_function {
  char name[32];
  double alpha;
  double beta;
} epifuse_function;

/// The activation of that name, such as "gelu_tanh", with its default parameters.
epifuse_function epifuse_named(const char* name);

epifuse_stage epifuse_activation(epifuse_function f);
epifuse_stage epifuse_backward(epifuse_function f, epifuse_tensor x);
epifuse_stage epifuse_backward_from_output(epifuse_function f, epifuse_tensor y);
epifuse_stage epifuse_with_derivative(epifuse_function f, epifuse_tensor derivative);
/// v = function(v, context), on the host only. It may be called from several threads, more than once for an
/// element, and on padding.
epifuse_stage epifuse_map(double (*function)(double value, void* context), void* context);

/// `op` is "add", "sub", "mul", "div", "min", "max", "ge", "gt", "le", "lt", "eq", "ne" or "prelu".
epifuse_stage epifuse_binary(const char* op, epifuse_tensor operand);
epifuse_stage epifuse_select(epifuse_tensor condition, epifuse_tensor operand);
/// The same two with f(operand), for an operand that is not a number.
epifuse_stage epifuse_binary_activated(const char* op, epifuse_tensor operand, epifuse_function f);
epifuse_stage epifuse_select_activated(epifuse_tensor condition, epifuse_tensor operand, epifuse_function f);

epifuse_stage epifuse_bias(epifuse_tensor bias);
epifuse_stage epifuse_scale(epifuse_tensor source_scale, epifuse_tensor weight_scale);
epifuse_stage epifuse_sum(epifuse_tensor scale, epifuse_tensor zero_point);
epifuse_stage epifuse_quantize(epifuse_tensor scale, epifuse_tensor zero_point);
epifuse_stage epifuse_quantize_mx(epifuse_tensor scales);
epifuse_stage epifuse_store(epifuse_tensor output);
/// Adds to what `sums` holds if `accumulate` is true.
epifuse_stage epifuse_column_sums(epifuse_tensor sums, bool accumulate);

// In every struct of options all zeros are the defaults, and so is a null pointer to one.

enum epifuse_dropout_variant { EPIFUSE_OFFSET64 = 0, EPIFUSE_INDEX32 = 1 };

typedef struct epifuse_dropout_options {
  epifuse_tensor mask;
  int variant;
  /// For a block of a larger tensor: the rank and shape of that, and the block's first coordinates in it.
  int global_rank;
  int64_t global_shape[EPIFUSE_MAX_RANK];
  int64_t origin[EPIFUSE_MAX_RANK];
  int64_t first_index;
} epifuse_dropout_options;

/// The seed and the offset are each an `epifuse_integer` or a tensor of one EPIFUSE_S64.
epifuse_stage epifuse_dropout(epifuse_tensor p, epifuse_tensor seed, epifuse_tensor offset,
                              const epifuse_dropout_options* options);
epifuse_stage epifuse_dropout_backward(epifuse_tensor p, epifuse_tensor mask);

typedef struct epifuse_row_options {
  /// Statistics with one element a row. `normalize` and the backward stages read them; the others store them.
  epifuse_tensor mean, variance, inv_std, mean_square;
  /// How many of the last axes make a row; 0 means 1.
  int row_axes;
  /// For the backward stages: the forward pass was `normalize`.
  bool global_statistics;
  /// For the backward stages: add to what dgamma and dbeta hold.
  bool accumulate;
} epifuse_row_options;

epifuse_stage epifuse_layernorm(epifuse_tensor gamma, epifuse_tensor beta, double epsilon,
                                const epifuse_row_options* options);
epifuse_stage epifuse_rmsnorm(epifuse_tensor gamma, epifuse_tensor beta, double epsilon,
                              const epifuse_row_options* options);
epifuse_stage epifuse_normalize(epifuse_tensor gamma, epifuse_tensor beta, double epsilon,
                                const epifuse_row_options* options);
epifuse_stage epifuse_row_statistics(double epsilon, const epifuse_row_options* options);
epifuse_stage epifuse_layernorm_backward(epifuse_tensor x, epifuse_tensor gamma, epifuse_tensor dgamma,
                                         epifuse_tensor dbeta, double epsilon,
                                         const epifuse_row_options* options);
epifuse_stage epifuse_rmsnorm_backward(epifuse_tensor x, epifuse_tensor gamma, epifuse_tensor dgamma,
                                       epifuse_tensor dbeta, double epsilon,
                                       const epifuse_row_options* options);

// Streams and memory. A null stream is that of Kokkos' default instance. Streams order only calls on device
// memory: a call on host memory has finished when it returns. Destroy and free everything before Kokkos
// stops.

typedef struct epifuse_stream epifuse_stream;

epifuse_status epifuse_stream_create(epifuse_stream** stream);
/// `native` is a cudaStream_t or a hipStream_t. It stays the caller's, and must outlive the result.
epifuse_status epifuse_stream_wrap(void* native, epifuse_stream** stream);
/// Waits for the stream's calls.
epifuse_status epifuse_stream_destroy(epifuse_stream* stream);
epifuse_status epifuse_synchronize(epifuse_stream* stream);

/// EPIFUSE_DEVICE_MEMORY in a GPU build, else EPIFUSE_HOST_MEMORY.
int epifuse_default_memory(void);
epifuse_status epifuse_allocate(int memory, size_t bytes, void** data);
/// Takes null, or what `epifuse_allocate` gave.
epifuse_status epifuse_free(void* data);
/// Waits for the calls on every stream, and has finished when it returns.
epifuse_status epifuse_copy(void* to, int to_memory, const void* from, int from_memory, size_t bytes);

// Tuning: see docs/tuning.md.

typedef struct epifuse_tuner epifuse_tuner;

epifuse_status epifuse_tuner_create(epifuse_tuner** tuner);
/// A missing file adds nothing. An unusable one is an error, after which the tuner is as it was.
epifuse_status epifuse_tuner_load(epifuse_tuner* tuner, const char* path);
epifuse_status epifuse_tuner_save(const epifuse_tuner* tuner, const char* path);
void epifuse_tuner_destroy(epifuse_tuner* tuner);

// Calls

enum epifuse_path { EPIFUSE_PATH_AUTOMATIC = 0, EPIFUSE_PATH_KOKKOS = 1, EPIFUSE_PATH_FAST = 2 };

/// docs/pipelines.md says what each does.
typedef struct epifuse_options {
  epifuse_stream* stream;
  epifuse_tuner* tuner;
  /// Scratch in the source's memory, aligned to 16 bytes.
  void* workspace;
  size_t workspace_bytes;
  const char* configuration;
  int path;
  bool reproducible;
  /// The opposite of C++'s `specialize`.
  bool interpret;
  bool tf32;
} epifuse_options;

/// `length` counts the source too. The destination is `epifuse_none()` when only the taps are wanted.
epifuse_status epifuse_run(const epifuse_stage* pipeline, size_t length, epifuse_tensor destination,
                           const epifuse_options* options);

/// Its strings are valid until this thread's next `epifuse_explain`.
typedef struct epifuse_route {
  const char* reason;
  const char* configuration;
  /// Every configuration that fits, the default first, with a space between two.
  const char* candidates;
  size_t workspace_bytes;
  int path;
} epifuse_route;

/// Checks the arguments as `epifuse_run` does, and says how the call would run.
epifuse_status epifuse_explain(const epifuse_stage* pipeline, size_t length, epifuse_tensor destination,
                               const epifuse_options* options, epifuse_route* route);

// NOLINTEND(modernize-use-using)
#ifdef __cplusplus
}
#endif

#endif
