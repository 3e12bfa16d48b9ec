#include "samples.h"

static epifuse_tensor matrix(const struct SampleCall* call, const void* data, int64_t rows, int64_t columns) {
  const int64_t extents[] = {rows, columns};
  return (call->row_major ? epifuse_row_major : epifuse_column_major)(data, call->memory, EPIFUSE_F32, 2,
                                                                      extents);
}

static epifuse_tensor vector(const struct SampleCall* call, const void* data) {
  return epifuse_row_major(data, call->memory, EPIFUSE_F32, 1, &call->columns);
}

static epifuse_stage norm(const struct SampleCall* call) {
  return epifuse_layernorm(vector(call, call->gamma), vector(call, call->beta), call->epsilon, NULL);
}

int run_sample_in_c(const struct SampleCall* call, const epifuse_options* options) {
  const epifuse_tensor x = matrix(call, call->x, call->rows, call->depth);
  const epifuse_tensor y = matrix(call, call->y, call->rows, call->columns);
  if (call->sample == sample_bias_gelu) {
    const epifuse_stage pipeline[] = {epifuse_source(x), epifuse_bias(vector(call, call->bias)),
                                      epifuse_activation(epifuse_named("gelu_tanh"))};
    return epifuse_run(pipeline, 3, y, options);
  }
  if (call->sample == sample_layernorm) {
    const epifuse_stage pipeline[] = {epifuse_source(x), norm(call)};
    return epifuse_run(pipeline, 2, y, options);
  }
  const epifuse_stage pipeline[] = {
      epifuse_matmul(x, matrix(call, call->w, call->depth, call->columns)),
      epifuse_bias(vector(call, call->bias)), epifuse_activation(epifuse_named("relu")),
      epifuse_binary("add", matrix(call, call->skip, call->rows, call->columns)), norm(call)};
  return epifuse_run(pipeline, 5, y, options);
}
