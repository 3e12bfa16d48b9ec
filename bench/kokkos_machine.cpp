// Completes each machine with the calls that need a Kokkos execution space.
#include "host_machine.hpp"
#include "interfaces/chain.hpp"
#include "interfaces/views.hpp"
#include "peers/unfused.hpp"

#if defined(EPIFUSE_GPU_BACKEND)
#include "gpu_machine.hpp"
#endif

namespace epifuse::bench {

struct EmptyKernel {
  KOKKOS_FUNCTION void operator()(int /*index*/) const {}
};

namespace {

template <class Base, class Space>
class KokkosMachine final : public Base {
 public:
  [[nodiscard]] std::string description() const override {
    return std::string(backend_name) + " backend, " + Base::description();
  }

  Launch bind(const Operation& operation, const Buffers& buffers) override {
    using enum Slot;
    const Chain chain = make_chain(operation, buffers);
    if (!operation.is_product()) return bind_to(space_, buffers[source] | chain, buffers[destination]);
    return bind_to(space_, matmul(buffers[source], buffers[weights]) | chain, buffers[destination]);
  }

  std::optional<Launch> bind_typed([[maybe_unused]] const Case& problem,
                                   [[maybe_unused]] const Buffers& buffers) override {
    std::optional<Launch> launch;
    if constexpr (!on_host) launch = bind_typed_chain(space_, problem, buffers);
    return launch;
  }

  Launch bind_views(Variant variant, Sample sample, const Buffers& buffers) override {
    return bench::bind_views(space_, variant, sample, buffers);
  }

  void run_unfused(const Case& problem, const Buffers& buffers) override {
    unfused::run(space_, problem, buffers);
  }

  void launch_empty_kernel() override {
    Kokkos::parallel_for("empty", Kokkos::RangePolicy<Space>(space_, 0, 1), EmptyKernel{});
  }

 private:
  static constexpr bool on_host = std::is_same_v<Base, HostMachine>;

  Space make_space() {
    if constexpr (on_host) {
      return Space();
    } else {
      return Space(this->stream());
    }
  }

  Space space_ = make_space();
};

}  // namespace

std::shared_ptr<void> start_kokkos(int& argc, char** argv) {
  return std::make_shared<Kokkos::ScopeGuard>(argc, argv);
}

std::unique_ptr<Machine> make_machine(Memory memory) {
#if defined(EPIFUSE_GPU_BACKEND)
  if (memory != Memory::host) return std::make_unique<KokkosMachine<GpuMachine, DefaultSpace>>();
  return std::make_unique<KokkosMachine<HostMachine, Kokkos::DefaultHostExecutionSpace>>();
#else
  if (memory == Memory::device) throw std::invalid_argument("--space device needs a cuda or hip build");
  return std::make_unique<KokkosMachine<HostMachine, DefaultSpace>>();
#endif
}

}  // namespace epifuse::bench
