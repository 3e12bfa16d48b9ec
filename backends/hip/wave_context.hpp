// Dropout for tiles of single elements, where the four indices of a Philox call lie in four threads.
#pragma once

#include <epifuse/backends/hip/runtime.hpp>
#include <epifuse/core/tile/operations.hpp>

namespace epifuse::detail::hip {

/// The context (core/tile/operations.hpp) of a thread whose whole wave runs the chain with it.
struct WaveContext : LoneContext {
  /// Neighbouring lanes that may hold consecutive indices: a power of two, at most the wave.
  int lanes;

  /// Taken pack after pack, the lanes' elements are runs of consecutive indices. Each lane draws an equal
  /// share of that sequence, and then fetches its own flags from the others.
  template <class Tile>
  EPIFUSE_DEVICE bool draw_together(const Draw& draw, const TileIndices& indices,
                                    std::uint32_t& flags) const {
    constexpr int U = Tile::packs;
    if (Tile::width > 1 || Tile::across || lanes == 1) return false;
    const int lane = lane_number() & (lanes - 1);
    const int leader = lane_number() - lane;
    const std::uint64_t first = value_of_lane(indices.first, leader);
    const bool runs =
        indices.first == first + lane && (lanes >= U || indices.step == static_cast<unsigned>(lanes));
    if (any_in_wave(!runs)) return false;
    const int share = lane * U;
    const std::uint32_t drawn =
        draw.long_run<U>(first + (share & (lanes - 1)) + share / lanes * indices.step, U);
    EPIFUSE_UNROLL
    for (int u = 0; u < U; ++u) {
      const auto place = static_cast<unsigned>(u * lanes + lane);
      flags |= (value_of_lane(drawn, leader + static_cast<int>(place / U)) >> place % U & 1U) << u;
    }
    return true;
  }
};

}  // namespace epifuse::detail::hip
