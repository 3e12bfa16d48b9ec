// blas.hpp on rocBLAS. Its handle holds the stream and the scratch, so calls take turns to queue their work.
#if defined(EPIFUSE_BLAS_ROCBLAS)

#include <epifuse/backends/hip/product/blas.hpp>

#include <rocblas/rocblas.h>

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include <epifuse/core/error.hpp>

namespace epifuse::detail::hip::blas {
namespace {

struct Library {
  rocblas_handle handle;
  /// rocBLAS multiplies 16-bit factors with instructions that, on CDNA 2, treat subnormals as zero.
  bool flushes;
};

std::mutex mutex;
std::map<int, Library> libraries;

void check(rocblas_status status, const char* action) {
  if (status != rocblas_status_success)
    throw Error(std::string("epifuse: ") + action +
                " failed in rocBLAS: " + rocblas_status_to_string(status));
}

rocblas_datatype type_of(DataType type) {
  switch (type) {
    case DataType::f16: return rocblas_datatype_f16_r;
    case DataType::bf16: return rocblas_datatype_bf16_r;
    case DataType::f32: return rocblas_datatype_f32_r;
    case DataType::f64: return rocblas_datatype_f64_r;
    case DataType::s8: return rocblas_datatype_i8_r;
    default: return rocblas_datatype_i32_r;
  }
}

rocblas_operation operation_of(const Matrix& matrix) {
  return matrix.transposed ? rocblas_operation_transpose : rocblas_operation_none;
}

}  // namespace

bool open(int device) {
  const std::lock_guard lock(mutex);
  if (libraries.contains(device)) return false;
  hipDeviceProp_t properties;
  hip::check(hipGetDeviceProperties(&properties, device), "querying the device");
  rocblas_handle handle = nullptr;
  check(rocblas_create_handle(&handle), "making a handle");
  libraries[device] = {handle, std::string_view(properties.gcnArchName).starts_with("gfx90a")};
  check(rocblas_set_atomics_mode(handle, rocblas_atomics_not_allowed), "forbidding atomics");
  return libraries.size() == 1;
}

void close() {
  const std::lock_guard lock(mutex);
  for (const auto& [device, library] : libraries) rocblas_destroy_handle(library.handle);
  libraries.clear();
}

bool multiply(const Gemm& gemm, int device, Stream stream, void* workspace, std::size_t bytes) {
  const std::lock_guard lock(mutex);
  const auto [handle, flushes] = libraries.at(device);
  if (gemm.bias != nullptr || (flushes && size_of(gemm.a.type) == 2)) return false;
  check(rocblas_set_workspace(handle, workspace, bytes), "setting the scratch");
  check(rocblas_set_stream(handle, stream), "setting the stream");
  const auto narrow = [](std::int64_t value) { return static_cast<rocblas_int>(value); };
  const Matrix &a = gemm.a, &b = gemm.b, &c = gemm.c;
  const rocblas_status status = rocblas_gemm_strided_batched_ex(
      handle, operation_of(a), operation_of(b), narrow(gemm.m), narrow(gemm.n), narrow(gemm.k), gemm.alpha(),
      a.data, type_of(a.type), narrow(a.leading), a.batch_stride, b.data, type_of(b.type), narrow(b.leading),
      b.batch_stride, gemm.beta(), c.data, type_of(c.type), narrow(c.leading), c.batch_stride, c.data,
      type_of(c.type), narrow(c.leading), c.batch_stride, narrow(gemm.batches), type_of(gemm.sum),
      rocblas_gemm_algo_standard, 0, rocblas_gemm_flags_none);
  if (status == rocblas_status_not_implemented) return false;
  if (status != rocblas_status_perf_degraded) check(status, "multiplying");
  return true;
}

}  // namespace epifuse::detail::hip::blas

#endif
