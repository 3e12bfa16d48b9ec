// An operation as a Kokkos user writes it without epifuse: one plain kernel for each step, in place in the
// destination.
#pragma once

#include <cmath>
#include <limits>

#include <epifuse/ops/kokkos_compat.hpp>

#include "formulas.hpp"
#include "machine.hpp"

namespace epifuse::bench::unfused {

template <class T>
using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
struct Matrix {
  T* data;
  std::int64_t row_stride;
  std::int64_t column_stride;

  explicit Matrix(const Buffer& buffer)
      : data(static_cast<T*>(buffer.tensor.data)),
        row_stride(buffer.row_stride),
        column_stride(buffer.column_stride) {}

  KOKKOS_FUNCTION T& operator()(std::int64_t row, std::int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
};

template <class T>
struct Multiply {
  Matrix<T> a, b;
  std::int64_t depth;
  KOKKOS_FUNCTION Real<T> operator()(std::int64_t row, std::int64_t column) const {
    Real<T> sum = 0;
    for (std::int64_t k = 0; k < depth; ++k) sum += a(row, k) * b(k, column);
    return sum;
  }
};

template <class T>
struct Add {
  Matrix<T> x, addend;
  KOKKOS_FUNCTION Real<T> operator()(std::int64_t row, std::int64_t column) const {
    return x(row, column) + addend(row, column);
  }
};

template <class T, Algorithm A>
struct Activate {
  Matrix<T> x;
  KOKKOS_FUNCTION Real<T> operator()(std::int64_t row, std::int64_t column) const {
    using R = Real<T>;
    const R v = x(row, column);
    if constexpr (A == Algorithm::relu) {
      return v > 0 ? v : 0;
    } else if constexpr (A == Algorithm::mish) {
      return v * std::tanh(std::log1p(std::exp(v)));
    } else {
      return v / 2 * (1 + std::tanh(R(0.7978845608028654) * v * (1 + R(0.044715) * v * v)));
    }
  }
};

template <class T>
struct Drop {
  Matrix<T> x;
  std::int64_t columns;
  KOKKOS_FUNCTION Real<T> operator()(std::int64_t row, std::int64_t column) const {
    constexpr Real<T> scale = 1 / (1 - Real<T>{dropout_probability});
    return dropout_keeps(static_cast<std::uint64_t>(row * columns + column)) ? x(row, column) * scale : 0;
  }
};

/// Stores a formula's values in the order of memory: an element a thread on a GPU, a line on a CPU.
template <class T, class Formula, bool OnHost>
struct Store {
  Matrix<T> y;
  Formula formula;
  unsigned length;
  bool row_major;

  KOKKOS_FUNCTION void operator()(unsigned index) const {
    if constexpr (OnHost) {
      for (unsigned position = 0; position < length; ++position) store(index, position);
    } else {
      store(index / length, index % length);
    }
  }

  KOKKOS_FUNCTION void store(unsigned line, unsigned position) const {
    const unsigned row = row_major ? line : position;
    const unsigned column = row_major ? position : line;
    y(row, column) = static_cast<T>(formula(row, column));
  }
};

/// A team for each row.
template <class T>
struct Layernorm {
  Matrix<T> x, gamma, beta, y;
  int columns;

  template <class Team>
  KOKKOS_FUNCTION void operator()(const Team& team) const {
    using R = Real<T>;
    const int row = team.league_rank();
    const auto range = Kokkos::TeamThreadRange(team, columns);
    R sum = 0;
    Kokkos::parallel_reduce(range, [&](int column, R& total) { total += x(row, column); }, sum);
    const R mean = sum / static_cast<R>(columns);
    Kokkos::parallel_reduce(
        range, [&](int column, R& total) { total += (x(row, column) - mean) * (x(row, column) - mean); },
        sum);
    const R scale = 1 / std::sqrt(sum / static_cast<R>(columns) + R(norm_epsilon));
    Kokkos::parallel_for(range, [&](int column) {
      y(row, column) = static_cast<T>((x(row, column) - mean) * scale * gamma(0, column) + beta(0, column));
    });
  }
};

template <class T, class Space>
void run_steps(const Space& space, const Case& problem, const Buffers& buffers) {
  constexpr bool on_host = detail::is_host_space<Space>;
  const auto matrix = [&](Slot slot) { return Matrix<T>(buffers.at(slot)); };
  const Matrix<T> y = matrix(Slot::destination);
  Matrix<T> x = matrix(Slot::source);
  const auto store = [&](auto formula) {
    const bool row_major = problem.layout == Layout::right;
    const auto length = static_cast<unsigned>(row_major ? problem.columns() : problem.rows());
    const auto count = static_cast<unsigned>(problem.shape.size()) / (on_host ? length : 1);
    Kokkos::parallel_for("unfused", detail::light_weight(Kokkos::RangePolicy<Space>(space, 0, count)),
                         Store<T, decltype(formula), on_host>{y, formula, length, row_major});
    x = y;
  };
  if (problem.operation->is_product()) store(Multiply<T>{x, matrix(Slot::weights), problem.depth});
  for (const Step& step : problem.operation->steps) {
    const auto is = [&](Algorithm wanted) {
      return step.kind == Kind::activation && step.algorithm == wanted;
    };
    if (step.kind == Kind::bias || step.kind == Kind::add) {
      store(Add<T>{x, matrix(step.kind == Kind::bias ? Slot::bias : Slot::other)});
    } else if (is(Algorithm::relu)) {
      store(Activate<T, Algorithm::relu>{x});
    } else if (is(Algorithm::mish)) {
      store(Activate<T, Algorithm::mish>{x});
    } else if (is(Algorithm::gelu_tanh)) {
      store(Activate<T, Algorithm::gelu_tanh>{x});
    } else if (step.kind == Kind::dropout) {
      store(Drop<T>{x, problem.columns()});
    } else if (step.kind == Kind::layernorm) {
      const Kokkos::TeamPolicy<Space> teams(space, static_cast<int>(problem.rows()), Kokkos::AUTO);
      Kokkos::parallel_for(
          "unfused", teams,
          Layernorm<T>{x, matrix(Slot::gamma), matrix(Slot::beta), y, static_cast<int>(problem.columns())});
    } else {
      throw Unsupported("there is no unfused form of this chain");
    }
  }
}

template <class Space>
void run(const Space& space, const Case& problem, const Buffers& buffers) {
  if (problem.shape.rank != 2 || problem.shape.size() > std::numeric_limits<int>::max())
    throw Unsupported("the unfused form takes matrices of under 2^31 elements");
  switch (problem.type) {
    case DataType::f32: return run_steps<float>(space, problem, buffers);
    case DataType::f64: return run_steps<double>(space, problem, buffers);
    case DataType::f16: return run_steps<Half>(space, problem, buffers);
    case DataType::bf16: return run_steps<BFloat16>(space, problem, buffers);
    default: throw Unsupported("the unfused form takes floating-point types only");
  }
}

}  // namespace epifuse::bench::unfused
