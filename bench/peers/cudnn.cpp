// cuDNN's norms as a peer, through its backend API. The library is loaded at its first use, so the benchmark
// also starts on a machine that lacks it.
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <dlfcn.h>

#include <cmath>
#include <cstring>

#include "peers.hpp"

namespace epifuse::bench {
namespace {

void* find_symbol(const char* name) {
  static const std::string file = "libcudnn.so." + std::to_string(CUDNN_MAJOR);
  static void* const library = dlopen(file.c_str(), RTLD_NOW);
  if (library == nullptr) throw Unsupported(file + " is not on the loader's path");
  void* const symbol = dlsym(library, name);
  if (symbol == nullptr) throw std::runtime_error(file + " lacks " + name);
  return symbol;
}

#define EPIFUSE_CUDNN(name) reinterpret_cast<decltype(&cudnn##name)>(find_symbol("cudnn" #name))

void check(cudnnStatus_t status, const std::string& action) {
  if (status != CUDNN_STATUS_SUCCESS)
    throw std::runtime_error("cuDNN, " + action + ": " + EPIFUSE_CUDNN(GetErrorString)(status));
}

/// One for the process, since making it takes long.
cudnnHandle_t handle() {
  static cudnnHandle_t only = nullptr;
  if (only == nullptr) check(EPIFUSE_CUDNN(Create)(&only), "making a handle");
  return only;
}

/// Keeps alive the descriptors that it refers to.
class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t made = nullptr;
    check(EPIFUSE_CUDNN(BackendCreateDescriptor)(type, &made), "making a descriptor");
    self_ = {made, EPIFUSE_CUDNN(BackendDestroyDescriptor)};
  }

  [[nodiscard]] cudnnBackendDescriptor_t raw() const {
    return static_cast<cudnnBackendDescriptor_t>(self_.get());
  }

  template <class T>
  void set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const std::vector<T>& values) {
    set(name, type, values.front(), std::ssize(values));
  }

  template <class T>
  void set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const T& first,
           std::int64_t count = 1) {
    check(EPIFUSE_CUDNN(BackendSetAttribute)(raw(), name, type, count, static_cast<const void*>(&first)),
          "setting attribute " + std::to_string(name));
  }

  void refer(cudnnBackendAttributeName_t name, const Descriptor& part) {
    set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, part.raw());
    keep(part);
  }

  void keep(const Descriptor& part) { parts_.push_back(part); }

  /// Returns how many values there are.
  std::int64_t get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, std::int64_t room,
                   void* values) const {
    std::int64_t count = 0;
    check(EPIFUSE_CUDNN(BackendGetAttribute)(raw(), name, type, room, &count, values),
          "reading attribute " + std::to_string(name));
    return count;
  }

  [[nodiscard]] cudnnStatus_t try_finalize() const { return EPIFUSE_CUDNN(BackendFinalize)(raw()); }
  void finalize(const char* what) const { check(try_finalize(), std::string("finalising ") + what); }

 private:
  std::vector<Descriptor> parts_;
  std::shared_ptr<void> self_;
};

cudnnDataType_t type_of(DataType type) {
  switch (type) {
    case DataType::f16: return CUDNN_DATA_HALF;
    case DataType::bf16: return CUDNN_DATA_BFLOAT16;
    case DataType::f32: return CUDNN_DATA_FLOAT;
    default: throw Unsupported(std::string("cuDNN has no norm for ") + name(type));
  }
}

/// A tensor's identifier is its Slot's number, and epsilon's comes after those.
constexpr auto epsilon_id = static_cast<std::int64_t>(slot_count);
alignas(16) constexpr auto epsilon = static_cast<float>(norm_epsilon);

/// A dense matrix. cuDNN normalises over the last three of four axes.
Descriptor describe(std::int64_t id, DataType type, std::int64_t rows, std::int64_t columns) {
  Descriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  tensor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type_of(type));
  tensor.set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, std::vector<std::int64_t>{rows, columns, 1, 1});
  tensor.set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64,
             std::vector<std::int64_t>{columns, 1, columns, columns});
  tensor.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id);
  tensor.set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, std::int64_t{16});
  if (id == epsilon_id) tensor.set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true);
  tensor.finalize("a tensor");
  return tensor;
}

bool is_backward(const Case& problem) { return problem.operation->steps[0].kind >= Kind::layernorm_backward; }

Descriptor describe_norm(const Case& problem, const Buffers& buffers) {
  const Kind kind = problem.operation->steps[0].kind;
  const cudnnBackendNormMode_t mode =
      kind == Kind::layernorm || kind == Kind::layernorm_backward ? CUDNN_LAYER_NORM : CUDNN_RMS_NORM;
  Descriptor norm(is_backward(problem) ? CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR
                                       : CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR);
  const auto add = [&](cudnnBackendAttributeName_t name, Slot slot) {
    const Buffer& buffer = buffers.at(slot);
    if (!buffer.tensor.present()) return;
    norm.refer(name, describe(static_cast<std::int64_t>(slot), buffer.tensor.type,
                              buffer.row_stride == 0 ? 1 : problem.rows(),
                              buffer.column_stride == 0 ? 1 : problem.columns()));
  };
  if (is_backward(problem)) {
    norm.set(CUDNN_ATTR_OPERATION_NORM_BWD_MODE, CUDNN_TYPE_NORM_MODE, mode);
    add(CUDNN_ATTR_OPERATION_NORM_BWD_XDESC, Slot::other);
    add(CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC, Slot::source);
    add(CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC, Slot::gamma);
    add(CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC, Slot::mean);
    add(CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC, Slot::variance);
    add(CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC, Slot::dgamma);
    add(CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC, Slot::dbeta);
    add(CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC, Slot::destination);
  } else {
    norm.set(CUDNN_ATTR_OPERATION_NORM_FWD_MODE, CUDNN_TYPE_NORM_MODE, mode);
    norm.set(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE, CUDNN_NORM_FWD_INFERENCE);
    add(CUDNN_ATTR_OPERATION_NORM_FWD_XDESC, Slot::source);
    add(CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, Slot::gamma);
    add(CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, Slot::beta);
    add(CUDNN_ATTR_OPERATION_NORM_FWD_YDESC, Slot::destination);
    norm.refer(CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, describe(epsilon_id, DataType::f32, 1, 1));
  }
  norm.finalize("the norm");
  return norm;
}

/// The first engine that builds, in the order of cuDNN's heuristics.
Descriptor make_plan(const Descriptor& norm) {
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.refer(CUDNN_ATTR_OPERATIONGRAPH_OPS, norm);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle());
  graph.finalize("the graph");
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristic.refer(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
    heuristic.set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
    if (heuristic.try_finalize() != CUDNN_STATUS_SUCCESS) continue;
    const auto results = [&](std::int64_t room, void* values) {
      return heuristic.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, room, values);
    };
    std::vector<Descriptor> engines;
    std::vector<cudnnBackendDescriptor_t> raw(static_cast<std::size_t>(results(0, nullptr)));
    if (raw.empty()) continue;
    for (auto& each : raw) each = engines.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).raw();
    const auto count = static_cast<std::size_t>(results(std::ssize(raw), static_cast<void*>(raw.data())));
    for (std::size_t index = 0; index < std::min(count, engines.size()); ++index) {
      Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
      plan.refer(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engines[index]);
      plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle());
      plan.keep(heuristic);
      if (plan.try_finalize() == CUDNN_STATUS_SUCCESS) return plan;
    }
  }
  throw Unsupported("cuDNN has no engine for this norm");
}

/// cuDNN's backward pass takes 1 / sqrt(variance + epsilon).
std::shared_ptr<void> inverse_deviations(Machine& machine, const Tensor& variance) {
  std::vector<float> values(static_cast<std::size_t>(variance.shape.size()));
  const std::vector<std::byte> bytes = machine.gather(variance.data, sizeof(float), 1, values.size());
  std::memcpy(values.data(), bytes.data(), bytes.size());
  for (float& value : values) value = 1 / std::sqrt(value + epsilon);
  std::shared_ptr<void> result = machine.allocate(bytes.size());
  const cudaError_t status =
      cudaMemcpyAsync(result.get(), values.data(), bytes.size(), cudaMemcpyHostToDevice,
                      static_cast<cudaStream_t>(machine.native_stream()));
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
  machine.wait();
  return result;
}

}  // namespace

Implementations bind_cudnn(Machine& machine, const Case& problem, const std::vector<Buffers>& sets) {
  const Operation& operation = *problem.operation;
  if (operation.is_product() || operation.steps.size() != 1 || !operation.ends_in_norm())
    throw Unsupported("cuDNN is a peer for lone norms only");
  if (!problem.is_dense() || problem.layout != Layout::right)
    throw Unsupported("cuDNN is a peer for dense row-major tensors only");
  const Descriptor norm = describe_norm(problem, sets[0]);
  check(EPIFUSE_CUDNN(SetStream)(handle(), static_cast<cudaStream_t>(machine.native_stream())),
        "setting the stream");
  const Descriptor plan = make_plan(norm);
  std::int64_t workspace_bytes = 0;
  plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &workspace_bytes);
  std::vector<std::shared_ptr<void>> memory = {
      machine.allocate(static_cast<std::size_t>(workspace_bytes) + 1)};

  std::vector<Descriptor> packs;
  for (const Buffers& buffers : sets) {
    std::vector<std::int64_t> ids;
    std::vector<const void*> addresses;
    for (const Slot slot : operation.slots()) {
      ids.push_back(static_cast<std::int64_t>(slot));
      addresses.push_back(slot == Slot::variance
                              ? memory.emplace_back(inverse_deviations(machine, buffers[slot])).get()
                              : buffers[slot].data);
    }
    if (!is_backward(problem)) {
      ids.push_back(epsilon_id);
      addresses.push_back(&epsilon);
    }
    Descriptor& pack = packs.emplace_back(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses);
    pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids);
    pack.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, memory[0].get());
    pack.finalize("the addresses");
  }
  return {{"cuDNN " + std::to_string(EPIFUSE_CUDNN(GetVersion)()),
           [plan, packs, memory, execute = EPIFUSE_CUDNN(BackendExecute)](std::size_t set) {
             check(execute(handle(), plan.raw(), packs[set].raw()), "running the norm");
           }}};
}

}  // namespace epifuse::bench
