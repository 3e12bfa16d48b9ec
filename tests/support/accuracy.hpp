// Measures activations against the reference: the inputs, the parameters and the error measure.
//
//   for (const accuracy::Case& c : accuracy::cases()) {
//     const accuracy::Sweep sweep(c, accuracy::Format::f16);  // computes the reference once
//     std::vector<double> outputs = run_one_path(c, sweep.inputs());
//     const accuracy::Verdict verdict = sweep.check(outputs);
//     CHECK_MESSAGE(verdict.passed, verdict.description);
//   }
#pragma once

#include <span>
#include <string>
#include <vector>

#include <epifuse/core/algorithms.hpp>

namespace epifuse::accuracy {

enum class Format { f16, bf16, f32, f64 };

// To nearest, ties to even.
double round_to(Format format, double x);

struct Case {
  Algorithm algorithm;
  Form form;
  double alpha;  // Both are exact in f32, so that one case suits every format.
  double beta;
};

// Every form of every activation, with each of its parameter sets that the form accepts.
const std::vector<Case>& cases();

// Such as "swish derivative, alpha 1.5".
std::string describe(const Case& c);

struct Verdict {
  bool passed;
  double worst_ulps;
  std::string description;  // the worst input, with its result and its reference
};

// The inputs of one case in one format, with the results that each may have.
//
// f16 and bf16: all 65,536 values, within 1 ULP. f32 and f64: every exponent in both signs, kinks and their
// neighbours, NaN, infinities and random values, within 4 ULP of the true value at some input within 2 ULP.
// At a kink the result must be that of the very input. A transcendental's result below the smallest normal
// number of the arithmetic (f32, or f64 for f64) may be zero.
class Sweep {
 public:
  Sweep(const Case& c, Format format);

  // Over inputs of the caller's, which must be exact in the format.
  Sweep(const Case& c, Format format, std::vector<double> inputs);

  // Each is exact in the format.
  const std::vector<double>& inputs() const { return inputs_; }

  // outputs[i] is the result for inputs()[i], rounded to the format and widened again.
  Verdict check(std::span<const double> outputs) const;

 private:
  Case case_;
  Format format_;
  std::vector<double> inputs_;
  std::vector<long double> expected_;
};

}  // namespace epifuse::accuracy
