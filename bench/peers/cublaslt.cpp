// cuBLASLt as a peer: the first few kernels that its heuristic offers, with bias and activation in its
// epilogue.
#include <cublasLt.h>

#include <algorithm>

#include "peers.hpp"

namespace epifuse::bench {
namespace {

constexpr std::size_t workspace_bytes = std::size_t{32} << 20;
constexpr int most_kernels = 4;

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) throw Unsupported("cuBLASLt has no kernel for this call");
  if (status != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error(std::string("cuBLASLt: ") + cublasLtGetStatusString(status));
}

/// Makes one of cuBLASLt's objects, which is destroyed with the result.
template <class T, class... Parameters, class... Arguments>
std::shared_ptr<T> make(cublasStatus_t (*create)(T**, Parameters...), cublasStatus_t (*destroy)(T*),
                        Arguments... arguments) {
  T* object = nullptr;
  check(create(&object, arguments...));
  return {object, destroy};
}

cudaDataType_t type_of(DataType type) {
  switch (type) {
    case DataType::f16: return CUDA_R_16F;
    case DataType::bf16: return CUDA_R_16BF;
    case DataType::f32: return CUDA_R_32F;
    case DataType::f64: return CUDA_R_64F;
    default: throw Unsupported("cuBLASLt is a peer for floating-point products only");
  }
}

struct Epilogue {
  cublasLtEpilogue_t kind;
  /// How many of the operation's steps it does.
  std::ptrdiff_t steps;
};

Epilogue epilogue_of(const std::vector<Step>& steps) {
  if (steps.empty() || steps[0].kind != Kind::bias) return {CUBLASLT_EPILOGUE_DEFAULT, 0};
  if (steps.size() > 1 && steps[1].kind == Kind::activation) {
    if (steps[1].algorithm == Algorithm::relu) return {CUBLASLT_EPILOGUE_RELU_BIAS, 2};
    if (steps[1].algorithm == Algorithm::gelu_tanh) return {CUBLASLT_EPILOGUE_GELU_BIAS, 2};
  }
  return {CUBLASLT_EPILOGUE_BIAS, 1};
}

/// A matrix in cuBLASLt's column-major terms.
struct Matrix {
  std::shared_ptr<cublasLtMatrixLayoutOpaque_t> layout;
  cublasOperation_t operation;
};

Matrix matrix_of(const Tensor& tensor, bool transposed) {
  const int down = transposed ? 1 : 0;
  const bool plain = tensor.strides[down] == 1 && tensor.strides[1 - down] >= tensor.shape[down];
  const int contiguous = plain ? down : 1 - down;
  return {make(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy, type_of(tensor.type),
               tensor.shape[contiguous], tensor.shape[1 - contiguous], tensor.strides[1 - contiguous]),
          plain ? CUBLAS_OP_N : CUBLAS_OP_T};
}

/// A row-major result is computed as its transpose, with the factors exchanged.
class Matmul {
 public:
  Matmul(Machine& machine, const Case& problem, const std::vector<Buffers>& sets, cublasLtEpilogue_t epilogue)
      : sets_(sets),
        transposed_(problem.layout == Layout::right),
        wide_(problem.type == DataType::f64),
        first_(transposed_ ? Slot::weights : Slot::source),
        second_(transposed_ ? Slot::source : Slot::weights),
        a_(matrix_of(sets[0][first_], transposed_)),
        b_(matrix_of(sets[0][second_], transposed_)),
        d_(matrix_of(sets[0][Slot::destination], transposed_)),
        workspace_(machine.allocate(workspace_bytes)),
        stream_(static_cast<cudaStream_t>(machine.native_stream())) {
    for (const Buffers& buffers : sets) {
      const auto operation =
          make(cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy,
               wide_ ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, wide_ ? CUDA_R_64F : CUDA_R_32F);
      const auto set = [&](cublasLtMatmulDescAttributes_t attribute, const auto& value) {
        check(cublasLtMatmulDescSetAttribute(operation.get(), attribute, static_cast<const void*>(&value),
                                             sizeof value));
      };
      set(CUBLASLT_MATMUL_DESC_TRANSA, a_.operation);
      set(CUBLASLT_MATMUL_DESC_TRANSB, b_.operation);
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
      if (epilogue != CUBLASLT_EPILOGUE_DEFAULT)
        set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, buffers[Slot::bias].data);
      operations_.push_back(operation);
    }
  }

  [[nodiscard]] std::vector<cublasLtMatmulHeuristicResult_t> kernels() const {
    const auto preference = make(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy);
    const std::uint64_t most_bytes = workspace_bytes;
    check(cublasLtMatmulPreferenceSetAttribute(preference.get(), CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                               &most_bytes, sizeof most_bytes));
    std::vector<cublasLtMatmulHeuristicResult_t> found(most_kernels);
    int count = 0;
    check(cublasLtMatmulAlgoGetHeuristic(handle_.get(), operations_[0].get(), a_.layout.get(),
                                         b_.layout.get(), d_.layout.get(), d_.layout.get(), preference.get(),
                                         most_kernels, found.data(), &count));
    if (count == 0) check(CUBLAS_STATUS_NOT_SUPPORTED);
    found.resize(static_cast<std::size_t>(count));
    return found;
  }

  void run(std::size_t set, const cublasLtMatmulAlgo_t& kernel) const {
    if (wide_) return run<double>(set, kernel);
    run<float>(set, kernel);
  }

 private:
  template <class Scalar>
  void run(std::size_t set, const cublasLtMatmulAlgo_t& kernel) const {
    const Scalar alpha = 1;
    const Scalar beta = 0;
    const Buffers& buffers = sets_[set];
    void* const d = buffers[Slot::destination].data;
    check(cublasLtMatmul(handle_.get(), operations_[set].get(), &alpha, buffers[first_].data, a_.layout.get(),
                         buffers[second_].data, b_.layout.get(), &beta, d, d_.layout.get(), d,
                         d_.layout.get(), &kernel, workspace_.get(), workspace_bytes, stream_));
  }

  std::shared_ptr<cublasLtContext> handle_ = make(cublasLtCreate, cublasLtDestroy);
  std::vector<Buffers> sets_;
  bool transposed_;
  bool wide_;
  Slot first_;
  Slot second_;
  Matrix a_;
  Matrix b_;
  Matrix d_;
  std::shared_ptr<void> workspace_;
  cudaStream_t stream_;
  std::vector<std::shared_ptr<cublasLtMatmulDescOpaque_t>> operations_;
};

/// The steps from `first` on, in place in each destination.
std::vector<Launch> bind_rest(Machine& machine, const Operation& operation, std::ptrdiff_t first,
                              const std::vector<Buffers>& sets) {
  const Operation rest{
      operation.name, operation.group, {operation.steps.begin() + first, operation.steps.end()}};
  std::vector<Launch> launches;
  for (Buffers buffers : sets) {
    buffers.at(Slot::source) = buffers.at(Slot::destination);
    launches.push_back(machine.bind(rest, buffers));
  }
  return launches;
}

}  // namespace

Implementations bind_cublaslt(Machine& machine, const Case& problem, const std::vector<Buffers>& sets,
                              bool split) {
  const Operation& operation = *problem.operation;
  if (!operation.is_product()) throw Unsupported("cuBLASLt is a peer for products only");
  const Epilogue epilogue = epilogue_of(operation.steps);
  if (split && !operation.ends_in_norm()) throw Unsupported("only a product that ends in a norm is split");
  if (!split && epilogue.steps < std::ssize(operation.steps))
    throw Unsupported("cuBLASLt has no epilogue for this chain");
  if (epilogue.steps > 0 && problem.layout == Layout::left)
    throw Unsupported("cuBLASLt's bias runs along the contiguous axis");
  if (problem.misalign != 0) throw Unsupported("cuBLASLt is a peer for aligned tensors only");

  const auto matmul = std::make_shared<const Matmul>(machine, problem, sets, epilogue.kind);
  const auto rest = split ? bind_rest(machine, operation, epilogue.steps, sets) : std::vector<Launch>();
  Implementations ways;
  for (const cublasLtMatmulHeuristicResult_t& kernel : matmul->kernels()) {
    ways.push_back({"heuristic " + std::to_string(ways.size() + 1), [matmul, rest, kernel](std::size_t set) {
                      matmul->run(set, kernel.algo);
                      if (!rest.empty()) rest[set].run({});
                    }});
  }
  return ways;
}

}  // namespace epifuse::bench
