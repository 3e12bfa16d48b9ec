// A tensor split over MPI ranks gives the result of one rank. Each rank works on its block, and compares that
// with the whole, which it computes too. Run it with mpiexec on any number of ranks.
#include <mpi.h>

#include <cstdint>
#include <vector>

#include "support.hpp"

namespace ef = epifuse;
using example::Space;

namespace {

using Matrix = example::Matrix<double>;
using Mask = example::Matrix<std::uint8_t>;
using Vector = example::Vector<double>;
using Range = Kokkos::pair<std::int64_t, std::int64_t>;

constexpr std::int64_t rows = 1001;
constexpr std::int64_t columns = 93;

/// This rank's share of 0 to `extent`, uneven on purpose.
Range share_of(std::int64_t extent) {
  int rank = 0;
  int ranks = 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  return {extent * rank * rank / ranks / ranks, extent * (rank + 1) * (rank + 1) / ranks / ranks};
}

/// Dropout for the block that starts at this place in the whole tensor.
auto dropout(const Mask& mask, std::int64_t row, std::int64_t column) {
  return ef::dropout(0.25F, 2024, 0, mask, {.global_shape = {rows, columns}, .origin = {row, column}});
}

template <class View>
bool matches(const char* label, const View& block, double tolerance, const View& whole, std::int64_t row,
             std::int64_t column) {
  const auto host = example::on_host(whole);
  return example::check(label, block, tolerance, [&](auto i, auto j) { return host(row + i, column + j); });
}

void merge_moments(void* from, void* into, int* count, MPI_Datatype* /*type*/) {
  auto* const merged = static_cast<ef::Moments*>(into);
  for (int i = 0; i < *count; ++i) merged[i] = ef::merge(static_cast<ef::Moments*>(from)[i], merged[i]);
}

/// Turns the statistics of this rank's `count` columns into those of whole rows.
void merge_over_ranks(std::int64_t count, const Vector& mean, const Vector& variance) {
  const auto host_mean = example::on_host(mean);
  const auto host_variance = example::on_host(variance);
  std::vector<ef::Moments> moments(rows);
  for (int i = 0; i < rows; ++i) moments[i] = {static_cast<double>(count), host_mean(i), host_variance(i)};

  MPI_Datatype type;
  MPI_Op merge;
  MPI_Type_contiguous(3, MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
  MPI_Op_create(merge_moments, /*commute=*/0, &merge);
  MPI_Allreduce(MPI_IN_PLACE, moments.data(), rows, type, merge, MPI_COMM_WORLD);
  MPI_Op_free(&merge);
  MPI_Type_free(&type);

  for (int i = 0; i < rows; ++i) {
    host_mean(i) = moments[i].mean;
    host_variance(i) = moments[i].variance;
  }
  Kokkos::deep_copy(mean, host_mean);
  Kokkos::deep_copy(variance, host_variance);
}

/// layernorm(dropout(x)).
bool dropout_and_norm(const Space& space, const Matrix& x) {
  const Matrix whole("whole", rows, columns);
  const Mask whole_mask("whole mask", rows, columns);
  ef::run(space, x | dropout(whole_mask, 0, 0) | ef::layernorm(), whole);

  // Split by rows, the ranks exchange nothing.
  const Range own_rows = share_of(rows);
  Matrix y("y", own_rows.second - own_rows.first, columns);
  Mask mask("mask", y.extent(0), columns);
  ef::run(space,
          Kokkos::subview(x, own_rows, Kokkos::ALL) | dropout(mask, own_rows.first, 0) | ef::layernorm(), y);
  bool right = matches("by rows, mask", mask, 0, whole_mask, own_rows.first, 0);
  right &= matches("by rows, layernorm", y, 1e-14, whole, own_rows.first, 0);

  // Split by columns, they exchange each row's statistics.
  const Range own_columns = share_of(columns);
  const std::int64_t count = own_columns.second - own_columns.first;
  y = Matrix("y", rows, count);
  mask = Mask("mask", rows, count);
  const Vector mean("mean", rows);
  const Vector variance("variance", rows);
  ef::run(space,
          Kokkos::subview(x, Kokkos::ALL, own_columns) | dropout(mask, 0, own_columns.first) |
              ef::row_statistics({}, ef::mean(mean), ef::variance(variance)),
          y);
  merge_over_ranks(count, mean, variance);
  ef::run(space, y | ef::normalize(ef::none, ef::none, {}, ef::mean(mean), ef::variance(variance)), y);
  right &= matches("by columns, mask", mask, 0, whole_mask, 0, own_columns.first);
  return matches("by columns, layernorm", y, 1e-14, whole, 0, own_columns.first) && right;
}

/// With `reproducible`, no bit of a row depends on how the rows are split.
bool reproducible_layer(const Space& space, const Matrix& x, std::size_t width) {
  const Matrix w("w", columns, width);
  const Vector bias("bias", width);
  example::fill_random(w, -1, 1);
  example::fill_random(bias, -1, 1);
  const auto layer = [&](const auto& block) {
    Matrix y("y", block.extent(0), width);
    ef::run(space, ef::matmul(block, w) | ef::add(bias) | ef::relu() | ef::layernorm(), y,
            {.reproducible = true});
    return y;
  };
  const Range own = share_of(rows);
  return matches("by rows, matmul + layernorm", layer(Kokkos::subview(x, own, Kokkos::ALL)), 0, layer(x),
                 own.first, 0);
}

bool split_over_ranks(const Space& space) {
  // Every rank draws the same numbers.
  const Matrix x("x", rows, columns);
  example::fill_random(x, -1, 3);
  bool right = dropout_and_norm(space, x);
  for (const std::size_t width : {40, 300}) right &= reproducible_layer(space, x, width);
  return right;
}

}  // namespace

int main(int argc, char** argv) {
  // MPI starts before Kokkos, which then gives each rank of a node a GPU of its own.
  MPI_Init(&argc, &argv);
  if (example::run_main(argc, argv, split_over_ranks) != 0) MPI_Abort(MPI_COMM_WORLD, 1);
  MPI_Finalize();
  return 0;
}
