// Statistics of rows that are split into parts, as over MPI ranks.
#pragma once

#include <epifuse/core/check.hpp>
#include <epifuse/core/statistics.hpp>
#include <epifuse/ops/run.hpp>

namespace epifuse {

/// Merges the statistics of the parts of each row into those of the whole row, for the `normalize` stage.
/// `part_means` and `part_variances` are parts x rows, as MPI_Allgather leaves the results of
/// `row_statistics`; `counts` holds each part's number of columns, which may be 0. `merge` does the same for
/// one row.
template <ExecutionSpace Space, View Counts, View Parts, View Whole>
void merge_statistics(const Space& space, const Counts& counts, const Parts& part_means,
                      const Parts& part_variances, const Whole& mean, const Whole& variance) {
  static_assert(static_cast<int>(Counts::rank) == 1 && static_cast<int>(Parts::rank) == 2 &&
                    static_cast<int>(Whole::rank) == 1,
                "epifuse: merge_statistics takes Views of rank 1, 2, 2, 1 and 1");
  using Reach = detail::ReachableFrom<Space>;
  static_assert(Reach::template Test<typename Counts::memory_space>::value &&
                    Reach::template Test<typename Parts::memory_space>::value &&
                    Reach::template Test<typename Whole::memory_space>::value,
                "epifuse: a View is in memory that this execution space cannot reach");
  const auto parts = static_cast<std::int64_t>(counts.extent(0));
  detail::check_merge(parts, to_tensor(part_means), to_tensor(part_variances), to_tensor(mean),
                      to_tensor(variance));
  const Kokkos::RangePolicy<Space, Kokkos::IndexType<std::int64_t>> rows(
      space, 0, static_cast<std::int64_t>(mean.extent(0)));
  Kokkos::parallel_for(
      "epifuse::merge_statistics", detail::light_weight(rows), KOKKOS_LAMBDA(std::int64_t row) {
        Moments whole;
        for (std::int64_t part = 0; part < parts; ++part) {
          whole = merge(
              whole, {static_cast<double>(counts(part)), part_means(part, row), part_variances(part, row)});
        }
        // A row without elements has no statistics: 0 / 0.
        const double defined = whole.count / whole.count;
        mean(row) = static_cast<typename Whole::value_type>(whole.mean * defined);
        variance(row) = static_cast<typename Whole::value_type>(whole.variance * defined);
      });
}

}  // namespace epifuse
