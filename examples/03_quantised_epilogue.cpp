// From an integer GEMM's accumulator to the next layer's 8-bit input, in one pass.
#include <algorithm>
#include <cstdint>

#include "support.hpp"

namespace ef = epifuse;
using example::Matrix;
using example::Space;
using example::Vector;

namespace {

bool quantised_epilogue(const Space& space) {
  constexpr float input_scale = 0.02F;
  constexpr float output_scale = 0.05F;
  constexpr int zero_point = -128;
  const Matrix<std::int32_t> accumulator("accumulator", 300, 96);
  const Matrix<std::int8_t> y("y", 300, 96);
  const Vector<float> weight_scales("weight scales", 96);
  const Vector<float> bias("bias", 96);
  example::fill_random(accumulator, -50000, 50000);
  example::fill_random(weight_scales, 0.005, 0.02);
  example::fill_random(bias, -1, 1);

  // The store rounds to nearest even and saturates.
  ef::run(space,
          accumulator | ef::scale(input_scale, weight_scales) | ef::add(bias) | ef::relu() |
              ef::quantize(output_scale, zero_point),
          y);

  const auto host_accumulator = example::on_host(accumulator);
  const auto host_scales = example::on_host(weight_scales);
  const auto host_bias = example::on_host(bias);
  // Against the unrounded value, rounding accounts for half a step.
  return example::check("s8 result, in steps", y, 0.501, [&](auto row, auto column) {
    const double v =
        host_accumulator(row, column) * double{input_scale} * host_scales(column) + host_bias(column);
    return std::min(std::max(v, 0.0) / output_scale + zero_point, 127.0);
  });
}

}  // namespace

int main(int argc, char** argv) { return example::run_main(argc, argv, quantised_epilogue); }
