#pragma once

#include <epifuse/ops/kokkos_kernels.hpp>
#include <epifuse/ops/panel_run.hpp>

namespace epifuse::detail {

/// Multiplies any factors with one Kokkos kernel.
template <class Space>
class KokkosMultiplier : public Multiplier {
 public:
  explicit KokkosMultiplier(const Space& space) : space_(space) {}

  std::int64_t parts_for(const Product& product) const override;
  void multiply(const Product& product, void* workspace) const override;
  void add_parts(const ColumnSums& parts) const override { add_partial_rows(space_, parts); }

 private:
  const Space& space_;
};

}  // namespace epifuse::detail
