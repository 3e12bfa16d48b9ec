// blas.hpp on rocBLAS. Its handle holds the stream and the scratch, so calls take turns to queue their work.
#if defined(EPIFUSE_BLAS_ROCBLAS)

#include <epifuse/backends/hip/product/blas.hpp>

#include <rocblas/rocblas.h>

#include <map>
#include <mutex>

#include <epifuse/core/error.hpp>

namespace epifuse::detail::hip::blas {
namespace {

std::mutex mutex;
std::map<int, rocblas_handle> handles;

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
  if (handles.contains(device)) return false;
  rocblas_handle handle = nullptr;
  check(rocblas_create_handle(&handle), "making a handle");
  handles[device] = handle;
  check(rocblas_set_atomics_mode(handle, rocblas_atomics_not_allowed), "forbidding atomics");
  return handles.size() == 1;
}

void close() {
  const std::lock_guard lock(mutex);
  for (const auto& [device, handle] : handles) rocblas_destroy_handle(handle);
  handles.clear();
}

bool multiply(const Gemm& gemm, int device, Stream stream, void* workspace, std::size_t bytes) {
  if (gemm.bias != nullptr) return false;
  const std::lock_guard lock(mutex);
  rocblas_handle handle = handles.at(device);
  check(rocblas_set_stream(handle, stream), "setting the stream");
  check(rocblas_set_workspace(handle, workspace, bytes), "setting the scratch");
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
