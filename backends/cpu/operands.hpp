// Brings a step's operand, over one tile, into a form that the kernels can read. One of the arithmetic type
// is read where it is.
#pragma once

#include <epifuse/backends/cpu/fusion.hpp>
#include <epifuse/backends/cpu/transfer.hpp>

namespace epifuse::detail::cpu {

inline bool may_have_gaps(Extent extent) { return extent.lines == 1 || extent.width >= least_spaced_width; }

/// The kernels can work on the patch where it is.
inline bool is_direct(const Patch& patch) {
  return patch.stride == 1 && patch.extent.size() >= max_lanes &&
         (patch.pitch == patch.extent.width || may_have_gaps(patch.extent));
}

template <class Real>
class Operands {
 public:
  Operands(const Program& program, const Schedule& schedule, const Kernels<Real>& kernels,
           const Transfer<Real>& transfer)
      : program_(program), schedule_(schedule), kernels_(kernels), transfer_(transfer) {}

  void open(const Tile& tile) { tile_ = &tile; }

  /// The step's tensor or constant, transformed. It may be splat.
  Block<Real> side(const Step& step, Real* buffer);
  /// The same before its transform.
  Block<Real> input(const Step& step, Real* buffer, bool may_splat) const;
  void transform(const Step& step, Extent extent, const Block<Real>& in, Lines<Real> out) const;

  /// What to prefetch of `Schedule::prefetched[index]` while this tile is computed.
  Lines<const char> upcoming(int index) const;

 private:
  /// A per-position operand, converted, transformed and repeated once for all tiles.
  struct Prepared {
    const Step* step;
    Lines<const Real> block;
  };
  static constexpr int max_prepared = 16;
  static constexpr int pool_capacity = 4 * tile_capacity<Real>;

  bool find_prepared(const Step& step, Block<Real>& block);

  const Program& program_;
  const Schedule& schedule_;
  const Kernels<Real>& kernels_;
  const Transfer<Real>& transfer_;
  const Tile* tile_ = nullptr;

  int prepared_count_ = 0;
  int pool_used_ = 0;
  Prepared prepared_[max_prepared];
  Buffer<Real, pool_capacity> pool_;
};

}  // namespace epifuse::detail::cpu
