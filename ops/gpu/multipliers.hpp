// The ways in which a GPU's fast path computes a product that goes to memory.
#pragma once

#include <epifuse/backends/hip/product/blas.hpp>
#include <epifuse/ops/kokkos_kernels.hpp>
#include <epifuse/ops/panel_run.hpp>

namespace epifuse::detail {

/// The tiled HIP kernel, which takes every product.
class TiledMultiplier : public Multiplier {
 public:
  TiledMultiplier(const DefaultSpace& space, const Job& job, const hip::Device& device)
      : space_(space), job_(job), device_(device) {}

  std::int64_t parts_for(const Product& product) const override;
  void multiply(const Product& product, void* workspace) const override;
  void add_parts(const ColumnSums& parts) const override { add_partial_rows(space_, parts); }

 protected:
  const DefaultSpace& space_;
  const Job& job_;
  const hip::Device& device_;
};

/// The platform's GEMM. It leaves to the tiled kernel what it has no kernel for.
class BlasMultiplier : public TiledMultiplier {
 public:
  using TiledMultiplier::TiledMultiplier;

  /// Whether the build has such a library, and that has a call for these factors and options.
  bool takes_job() const;

  /// Readies the library, which `explain` does so that a graph capture need not.
  void open() const;

  /// The whole call as one GEMM into its destination, if it has no stage, or only a bias in the sums' type.
  std::optional<hip::blas::Gemm> whole_call() const;
  /// Returns false, having started nothing, if the library has no kernel for it.
  bool try_multiply(const hip::blas::Gemm& gemm, void* workspace) const;

  std::int64_t parts_for(const Product& /*product*/) const override { return 1; }
  std::size_t workspace_bytes(const Product& /*product*/) const override { return multiplier_scratch; }
  void multiply(const Product& product, void* workspace) const override;

 private:
  Product product_into(const Tensor& results) const;
};

}  // namespace epifuse::detail
