// The part of the C API that uses Kokkos: its lifetime, streams, memory, and the calls themselves.
#include <cstdio>
#include <limits>
#include <map>
#include <mutex>

#include <epifuse/core/error.hpp>
#include <epifuse/core/tuner.hpp>
#include <epifuse/core/version.hpp>
#include <epifuse/ops/c/description.hpp>
#include <epifuse/ops/execute.hpp>
#include <epifuse/ops/workspace.hpp>

#if defined(EPIFUSE_GPU_BACKEND)
#include <epifuse/backends/hip/runtime.hpp>
#endif

struct epifuse_stream {
  /// The native stream, if it is ours. It is declared first because Kokkos waits on it as `space` ends.
  std::shared_ptr<void> owned;
  epifuse::DefaultSpace space;
};

struct epifuse_tuner : epifuse::Tuner {};

namespace epifuse::detail::c {
namespace {

constexpr bool has_gpu = is_gpu_space<DefaultSpace>;
using HostSpace = std::conditional_t<has_gpu, Kokkos::DefaultHostExecutionSpace, DefaultSpace>;

thread_local char message[1024];

struct State {
  std::mutex mutex;
  int initializations = 0;
  bool owns_kokkos = false;
  bool stopped_kokkos = false;
  std::map<void*, Workspace> allocations;
};

/// Never destroyed: memory that is still allocated at exit must not be freed after Kokkos' own statics.
State& state() {
  static State& only = *new State;
  return only;
}

epifuse_status fail(epifuse_status status, const char* reason) {
  std::snprintf(message, sizeof(message), "%s", reason);
  return status;
}

template <class Work>
epifuse_status guarded(const Work& work) noexcept {
  try {
    work();
    return EPIFUSE_SUCCESS;
  } catch (const std::exception& error) {
    return fail(EPIFUSE_ERROR, error.what());
  } catch (...) {
    return fail(EPIFUSE_ERROR, "epifuse: an exception of an unknown type was thrown");
  }
}

template <class Work>
epifuse_status with_kokkos(const Work& work) noexcept {
  if (Kokkos::is_initialized()) return guarded(work);
  return fail(
      EPIFUSE_NOT_INITIALIZED,
      "epifuse: Kokkos is not running; make this call between epifuse_initialize and epifuse_finalize");
}

void require(bool good, const char* reason) {
  if (!good) throw Error(reason);
}

DefaultSpace space_of(const epifuse_stream* stream) {
  return stream != nullptr ? stream->space : DefaultSpace();
}

constexpr const char* no_gpu =
    "this build of epifuse has no GPU backend; use host memory, as epifuse_default_memory() says, or build "
    "it "
    "with EPIFUSE_BACKEND=cuda or hip";

/// Calls `use` with the execution space that works on `memory`.
template <class Use>
void on_space(Memory memory, const epifuse_stream* stream, const Use& use) {
  if (memory != Memory::device) return use(HostSpace());
  if (!has_gpu) throw Error(std::string("epifuse: memory is given as EPIFUSE_DEVICE_MEMORY, but ") + no_gpu);
  use(space_of(stream));
}

template <class Space>
auto bytes_at(const Space& /*space*/, const void* address, std::size_t bytes) {
  return Kokkos::View<char*, typename Space::memory_space, Kokkos::MemoryUnmanaged>(
      static_cast<char*>(const_cast<void*>(address)), bytes);
}

void run(const char* name, std::span<const epifuse_stage> pipeline, const epifuse_tensor& destination,
         const epifuse_options* given, Route* route) {
  static_assert(EPIFUSE_PATH_KOKKOS == static_cast<int>(Path::kokkos) &&
                EPIFUSE_PATH_FAST == static_cast<int>(Path::fast));
  Call call(name);
  describe(pipeline, destination, call);
  const epifuse_options chosen = given != nullptr ? *given : epifuse_options{};
  if (chosen.path < EPIFUSE_PATH_AUTOMATIC || chosen.path > EPIFUSE_PATH_FAST)
    call.refuse("path " + std::to_string(chosen.path) + " is not an epifuse_path");
  const Workspace workspace{chosen.workspace, chosen.workspace_bytes};
  const Options options{.path = static_cast<Path>(chosen.path),
                        .configuration = chosen.configuration != nullptr ? chosen.configuration : "",
                        .workspace = workspace.data != nullptr || workspace.bytes > 0 ? &workspace : nullptr,
                        .tuner = chosen.tuner,
                        .reproducible = chosen.reproducible,
                        .specialize = !chosen.interpret,
                        .tf32 = chosen.tf32};
  const Request& source = call.factors().empty() ? call.requests().front() : call.factors().front();
  on_space(source.tensor.memory, chosen.stream,
           [&](const auto& space) { execute(space, call, options, {}, route); });
}

}  // namespace
}  // namespace epifuse::detail::c

namespace ef = epifuse;
using namespace epifuse::detail::c;

const char* epifuse_error_message() { return message; }

const char* epifuse_version() { return ef::version.data(); }  // NOLINT: it views a string literal.

const char* epifuse_backend() { return ef::backend_name; }

epifuse_status epifuse_initialize() {
  return guarded([] {
    const std::lock_guard lock(state().mutex);
    if (!Kokkos::is_initialized()) {
      bool stopped = state().stopped_kokkos;
#if KOKKOS_VERSION >= 30700
      stopped = stopped || Kokkos::is_finalized();
#endif
      require(!stopped, "epifuse_initialize: Kokkos was finalised, and cannot start again");
      Kokkos::initialize();
      state().owns_kokkos = true;
    }
    ++state().initializations;
  });
}

epifuse_status epifuse_finalize() {
  return guarded([] {
    const std::lock_guard lock(state().mutex);
    require(state().initializations > 0, "epifuse_finalize: no epifuse_initialize matches this call");
    if (--state().initializations > 0 || !state().owns_kokkos || !Kokkos::is_initialized()) return;
    state().allocations.clear();
    state().stopped_kokkos = true;
    Kokkos::finalize();
  });
}

epifuse_status epifuse_stream_create(epifuse_stream** stream) {
  return with_kokkos([&] {
    require(stream != nullptr, "epifuse_stream_create: stream is null");
#if defined(EPIFUSE_GPU_BACKEND)
    namespace hip = ef::detail::hip;
    hip::use_device(ef::detail::device_of(ef::DefaultSpace()));
    hip::Stream native = nullptr;
    hip::check(EPIFUSE_GPU(StreamCreate)(&native), "creating a stream");
    const std::shared_ptr<void> owned(native, EPIFUSE_GPU(StreamDestroy));
    *stream = new epifuse_stream{owned, ef::DefaultSpace(native)};
#else
    *stream = new epifuse_stream;
#endif
  });
}

epifuse_status epifuse_stream_wrap([[maybe_unused]] void* native, epifuse_stream** stream) {
  return with_kokkos([&] {
    require(stream != nullptr, "epifuse_stream_wrap: stream is null");
#if defined(EPIFUSE_GPU_BACKEND)
    ef::detail::hip::use_device(ef::detail::device_of(ef::DefaultSpace()));
    *stream = new epifuse_stream{nullptr, ef::DefaultSpace(static_cast<ef::detail::hip::Stream>(native))};
#else
    throw ef::Error(std::string("epifuse_stream_wrap: ") + no_gpu);
#endif
  });
}

epifuse_status epifuse_stream_destroy(epifuse_stream* stream) {
  return with_kokkos([&] {
    const std::unique_ptr<epifuse_stream> ending(stream);
    if (ending) ending->space.fence();
  });
}

epifuse_status epifuse_synchronize(epifuse_stream* stream) {
  return with_kokkos([&] { space_of(stream).fence(); });
}

int epifuse_default_memory() { return has_gpu ? EPIFUSE_DEVICE_MEMORY : EPIFUSE_HOST_MEMORY; }

epifuse_status epifuse_allocate(int memory, size_t bytes, void** data) {
  return with_kokkos([&] {
    require(data != nullptr, "epifuse_allocate: data is null");
    *data = nullptr;
    // Kokkos adds a header to the size, unchecked.
    require(bytes <= std::numeric_limits<std::ptrdiff_t>::max(), "epifuse_allocate: no memory is that large");
    on_space(to_memory(memory, "epifuse_allocate: the block"), nullptr, [&](const auto& space) {
      const ef::Workspace block = ef::make_workspace(space, bytes > 0 ? bytes : 1);
      // The allocation may be ordered on the default stream, and the block is for any.
      space.fence();
      const std::lock_guard lock(state().mutex);
      state().allocations[block.data] = block;
      *data = block.data;
    });
  });
}

epifuse_status epifuse_free(void* data) {
  return with_kokkos([&] {
    const std::lock_guard lock(state().mutex);
    require(data == nullptr || state().allocations.erase(data) == 1,
            "epifuse_free: that address is not from epifuse_allocate, or was freed before");
  });
}

epifuse_status epifuse_copy(void* to, int to_memory, const void* from, int from_memory, size_t bytes) {
  return with_kokkos([&] {
    require(bytes == 0 || (to != nullptr && from != nullptr), "epifuse_copy: an address is null");
    on_space(ef::detail::c::to_memory(to_memory, "epifuse_copy: to"), nullptr, [&](const auto& to_space) {
      on_space(ef::detail::c::to_memory(from_memory, "epifuse_copy: from"), nullptr,
               [&](const auto& from_space) {
                 Kokkos::deep_copy(bytes_at(to_space, to, bytes), bytes_at(from_space, from, bytes));
               });
    });
  });
}

epifuse_status epifuse_tuner_create(epifuse_tuner** tuner) {
  return guarded([&] {
    require(tuner != nullptr, "epifuse_tuner_create: tuner is null");
    *tuner = new epifuse_tuner;
  });
}

epifuse_status epifuse_tuner_load(epifuse_tuner* tuner, const char* path) {
  return guarded([&] {
    require(tuner != nullptr && path != nullptr, "epifuse_tuner_load: the tuner or the path is null");
    const ef::LoadResult result = tuner->load(path);
    require(result.status != ef::LoadResult::Status::refused, result.message.c_str());
  });
}

epifuse_status epifuse_tuner_save(const epifuse_tuner* tuner, const char* path) {
  return guarded([&] {
    require(tuner != nullptr && path != nullptr, "epifuse_tuner_save: the tuner or the path is null");
    tuner->save(path);
  });
}

void epifuse_tuner_destroy(epifuse_tuner* tuner) { delete tuner; }

epifuse_status epifuse_run(const epifuse_stage* pipeline, size_t length, epifuse_tensor destination,
                           const epifuse_options* options) {
  return with_kokkos([&] { run("run", {pipeline, length}, destination, options, nullptr); });
}

epifuse_status epifuse_explain(const epifuse_stage* pipeline, size_t length, epifuse_tensor destination,
                               const epifuse_options* options, epifuse_route* route) {
  return with_kokkos([&] {
    require(route != nullptr, "epifuse_explain: route is null");
    thread_local ef::Route kept;
    thread_local std::string candidates;
    // The options may name the last route's configuration, so that stays until the call is over.
    ef::Route found;
    run("explain", {pipeline, length}, destination, options, &found);
    kept = std::move(found);
    candidates.clear();
    for (const std::string& name : kept.candidates) candidates += (candidates.empty() ? "" : " ") + name;
    *route = {kept.reason.c_str(), kept.configuration.c_str(), candidates.c_str(), kept.workspace_bytes,
              static_cast<int>(kept.path)};
  });
}
