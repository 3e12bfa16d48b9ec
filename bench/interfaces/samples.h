// The three operations that every interface runs, as C and Fortran see them. samples.f90 mirrors this file.
#ifndef EPIFUSE_BENCH_SAMPLES_H
#define EPIFUSE_BENCH_SAMPLES_H

#include <epifuse/ops/epifuse.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTNEXTLINE(performance-enum-size): it is a C int in three languages.
enum Sample { sample_bias_gelu, sample_layernorm, sample_gemm_layernorm };

/// Dense f32 arrays: x is rows x depth, w is depth x columns, skip and y are rows x columns.
struct SampleCall {
  void *x, *w, *bias, *skip, *gamma, *beta, *y;
  int64_t rows, columns, depth;
  double epsilon;
  enum Sample sample;
  int memory;
  bool row_major;
};

/// Each writes the pipeline down and runs it, and returns an epifuse_status.
int run_sample_in_c(const struct SampleCall* call, const epifuse_options* options);
int run_sample_in_fortran(const struct SampleCall* call, const epifuse_options* options);

#ifdef __cplusplus
}
#endif

#endif
