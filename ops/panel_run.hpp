// Runs a call whose source is a product in two steps a panel (core/panels.hpp): a multiplication into a
// buffer that stays in cache, and the stages over that buffer, by any path that an ordinary call could take.
#pragma once

#include <epifuse/core/panels.hpp>
#include <epifuse/core/tile/column_sums.hpp>
#include <epifuse/ops/dispatch.hpp>

namespace epifuse::detail {

/// A way to compute a Product on some execution space instance.
class Multiplier {
 public:
  virtual ~Multiplier() = default;

  /// Into how many parts the product's k should be split, from its shape alone.
  virtual std::int64_t parts_for(const Product& /*product*/) const { return 1; }
  /// At most `multiplier_scratch`.
  virtual std::size_t workspace_bytes(const Product& /*product*/) const { return 0; }
  virtual void multiply(const Product& product, void* workspace) const = 0;
  /// Adds up the results of a product's parts.
  virtual void add_parts(const ColumnSums& parts) const = 0;
};

inline constexpr std::int64_t multiplier_scratch = 4 << 20;

/// For a Multiplier whose tiles are `side` square: parts of at least `least_depth` terms, for `tasks` tiles
/// in all.
std::int64_t parts_to_fill(const Product& product, int side, std::int64_t tasks, std::int64_t least_depth);

/// Adds up the partial rows of the column sums, once all panels have run.
template <class Space>
void finish_sums(const Space& space, const Job& job, const Panels& panels, void* sums,
                 const Options& options) {
  for (int sum = 0; sum < panels.partial_sums(); ++sum) {
    Call finish(job.call.name());
    panels.describe_sum(sum, sums, finish);
    execute(space, finish, options);
  }
}

template <class Space>
class PanelRun {
 public:
  /// `stages` are the options for the second step. Throws if it cannot take a panel.
  PanelRun(const Space& space, const Job& job, const Multiplier& multiplier, const Options& stages);

  /// The second step's, with the workspace of the whole call.
  const Route& route() const { return route_; }

  void run(void* workspace) const;

 private:
  /// The product of one panel, split if that helps; `whole` is where its parts add up to.
  Product plan(std::int64_t index, char* workspace, Program& program, Matrices& whole) const;

  const Space& space_;
  const Job& job_;
  const Multiplier& multiplier_;
  Options stages_;
  Panels panels_;
  /// The workspace holds the accumulators, the partial rows, and scratch that the two steps use in turn.
  std::int64_t sums_start_;
  std::int64_t scratch_start_;
  Route route_;
};

}  // namespace epifuse::detail
