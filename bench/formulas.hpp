// The activations and dropout's mask in plain double precision. They share no code with the library.
#pragma once

#include <cstdint>

#include "operations.hpp"

namespace epifuse::bench {

struct Evaluation {
  double value = 0;
  double derivative = 0;
};

Evaluation evaluate(const Step& activation, double x);

/// For the element with this row-major index, under the benchmark's probability, seed and offset.
bool dropout_keeps(std::uint64_t index);

}  // namespace epifuse::bench
