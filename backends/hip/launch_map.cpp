#include <algorithm>

#include <epifuse/backends/hip/backend.hpp>
#include <epifuse/core/tile/map.hpp>

namespace epifuse::detail::hip {

void Launch::start(const Kernel& kernel, const Grid& grid, const void* layout,
                   std::int64_t first_item) const {
  // A kernel without functors takes an empty struct: any byte will do for it.
  const void* arguments[] = {&descriptor, layout, functors != nullptr ? functors : layout, &first_item};
  launch(kernel.function, grid, const_cast<void**>(arguments), stream);
}

void launch_map(const Kernel& kernel, int threads, const Launch& launch) {
  const MapLayout layout = MapLayout::of(launch.program, kernel.tile);
  for (std::int64_t first = 0; first < layout.items; first += most_blocks(threads) * threads) {
    launch.start(kernel, {std::min(divide_up(layout.items - first, threads), most_blocks(threads)), threads},
                 &layout, first);
  }
}

}  // namespace epifuse::detail::hip
