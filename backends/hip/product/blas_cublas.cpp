// blas.hpp on cuBLASLt. Its handle holds no stream and no scratch, so all threads share a device's.
#if defined(EPIFUSE_BLAS_CUBLAS)

#include <epifuse/backends/hip/product/blas.hpp>

#include <cublasLt.h>

#include <map>
#include <mutex>

#include <epifuse/core/error.hpp>

namespace epifuse::detail::hip::blas {
namespace {

std::mutex mutex;
std::map<int, cublasLtHandle_t> handles;

void check(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Error(std::string("epifuse: ") + action +
                " failed in cuBLASLt: " + cublasLtGetStatusString(status));
}

cudaDataType_t type_of(DataType type) {
  switch (type) {
    case DataType::f16: return CUDA_R_16F;
    case DataType::bf16: return CUDA_R_16BF;
    case DataType::f32: return CUDA_R_32F;
    case DataType::f64: return CUDA_R_64F;
    case DataType::s8: return CUDA_R_8I;
    default: return CUDA_R_32I;
  }
}

cublasComputeType_t arithmetic_of(const Gemm& gemm) {
  if (gemm.sum == DataType::f64) return CUBLAS_COMPUTE_64F;
  if (gemm.sum == DataType::s32) return CUBLAS_COMPUTE_32I;
  return gemm.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

/// The descriptions of one call, which need no allocation.
struct Description {
  cublasLtMatmulDescOpaque_t operation{};
  cublasLtMatrixLayoutOpaque_t a{};
  cublasLtMatrixLayoutOpaque_t b{};
  cublasLtMatrixLayoutOpaque_t c{};
  cublasLtMatmulPreferenceOpaque_t preference{};

  Description(const Gemm& gemm, std::uint64_t workspace_bytes) {
    check(cublasLtMatmulDescInit(&operation, arithmetic_of(gemm), type_of(gemm.sum)), describing);
    set(CUBLASLT_MATMUL_DESC_TRANSA, gemm.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, gemm.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (gemm.bias != nullptr) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, gemm.bias);
    }
    check(cublasLtMatmulPreferenceInit(&preference), describing);
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
    // The other schemes keep partial sums in c's type.
    if (gemm.c.type != gemm.sum)
      prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
             std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    lay_out(a, gemm.a, gemm.m, gemm.k, gemm.batches);
    lay_out(b, gemm.b, gemm.k, gemm.n, gemm.batches);
    lay_out(c, gemm.c, gemm.m, gemm.n, gemm.batches);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(gemm.a));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(gemm.b));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(gemm.c));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(gemm.c));
  }

 private:
  static constexpr const char* describing = "describing a product";

  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) {
    check(cublasLtMatmulDescSetAttribute(&operation, attribute, &value, sizeof value), describing);
  }

  template <class T>
  void prefer(cublasLtMatmulPreferenceAttributes_t attribute, T value) {
    check(cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value, sizeof value), describing);
  }

  static std::uint32_t alignment_of(const Matrix& matrix) {
    return common_alignment(matrix.data, (matrix.leading | matrix.batch_stride) * size_of(matrix.type));
  }

  static void lay_out(cublasLtMatrixLayoutOpaque_t& layout, const Matrix& matrix, std::int64_t rows,
                      std::int64_t columns, std::int64_t batches) {
    check(cublasLtMatrixLayoutInit(&layout, type_of(matrix.type), matrix.transposed ? columns : rows,
                                   matrix.transposed ? rows : columns, matrix.leading),
          describing);
    if (batches == 1) return;
    const auto count = static_cast<std::int32_t>(batches);
    check(cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count, sizeof count),
          describing);
    check(cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                           &matrix.batch_stride, sizeof matrix.batch_stride),
          describing);
  }
};

cublasLtHandle_t handle_of(int device) {
  const std::lock_guard lock(mutex);
  return handles.at(device);
}

}  // namespace

bool open(int device) {
  const std::lock_guard lock(mutex);
  if (handles.contains(device)) return false;
  // Making a handle allocates, which a capture under way would otherwise forbid.
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  hip::check(cudaThreadExchangeStreamCaptureMode(&mode), "setting the capture mode");
  cublasLtHandle_t handle = nullptr;
  const cublasStatus_t status = cublasLtCreate(&handle);
  hip::check(cudaThreadExchangeStreamCaptureMode(&mode), "restoring the capture mode");
  check(status, "making a handle");
  handles[device] = handle;
  return handles.size() == 1;
}

void close() {
  const std::lock_guard lock(mutex);
  for (const auto& [device, handle] : handles) cublasLtDestroy(handle);
  handles.clear();
}

bool multiply(const Gemm& gemm, int device, Stream stream, void* workspace, std::size_t bytes) {
  // cuBLASLt wants its scratch at a multiple of 256 bytes. Its size must not depend on the address.
  constexpr std::size_t alignment = 256;
  char* const scratch =
      static_cast<char*>(workspace) + -reinterpret_cast<std::uintptr_t>(workspace) % alignment;
  bytes -= alignment;
  Description call(gemm, bytes);
  cublasLtHandle_t handle = handle_of(device);
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  const cublasStatus_t search = cublasLtMatmulAlgoGetHeuristic(
      handle, &call.operation, &call.a, &call.b, &call.c, &call.c, &call.preference, 1, &best, &found);
  if (search == CUBLAS_STATUS_NOT_SUPPORTED) return false;
  check(search, "choosing a kernel");
  if (found == 0) return false;
  const cublasStatus_t status = cublasLtMatmul(handle, &call.operation, gemm.alpha(), gemm.a.data, &call.a,
                                               gemm.b.data, &call.b, gemm.beta(), gemm.c.data, &call.c,
                                               gemm.c.data, &call.c, &best.algo, scratch, bytes, stream);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
  check(status, "multiplying");
  return true;
}

}  // namespace epifuse::detail::hip::blas

#endif
