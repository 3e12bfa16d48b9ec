#include <algorithm>

#include <epifuse/backends/hip/backend.hpp>
#include <epifuse/backends/hip/overlap.hpp>
#include <epifuse/core/tile/map.hpp>

namespace epifuse::detail::hip {

void Launch::start(const Kernel& kernel, const Grid& grid, const void* layout,
                   std::int64_t first_item) const {
  // A kernel without functors takes an empty struct: any byte will do for it.
  const void* arguments[] = {&descriptor, layout, functors != nullptr ? functors : layout, &first_item};
  launch(kernel.function, kernel.for_hopper && may_overlap(grid), grid, const_cast<void**>(arguments),
         stream);
}

std::int64_t tiles_to_prefetch(const Program& program, const TileShape& tile, const Device& device) {
  int bytes = 0;
  for (const Step& step : program.steps()) {
    if (step.code.input == Input::tensor && step.operand.is_whole(program.geometry))
      bytes += size_of(step.code.type);
  }
  return std::int64_t{prefetch_bytes} * device.multiprocessors /
         (std::max(bytes, 1) * tile.width * tile.packs);
}

void launch_map(const Kernel& kernel, int threads, const Launch& launch) {
  MapLayout layout = MapLayout::of(launch.program, kernel.tile, MapLayout::weave);
  layout.ahead = tiles_to_prefetch(launch.program, kernel.tile, launch.device);
  for (std::int64_t first = 0; first < layout.items; first += most_blocks(threads) * threads) {
    launch.start(kernel, {std::min(divide_up(layout.items - first, threads), most_blocks(threads)), threads},
                 &layout, first);
  }
}

}  // namespace epifuse::detail::hip
