#include "accuracy.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <sstream>
#include <utility>

#include "../reference/activations.hpp"

namespace epifuse::accuracy {
namespace {

using Wide = long double;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Layout {
  const char* name;
  int mantissa_bits;
  int largest_exponent;
  double allowed_ulps;
  double flush_below;
  Wide overflow;  // one ULP past the largest number

  bool is_16_bit() const { return mantissa_bits < 16; }
  int smallest_exponent() const { return 1 - largest_exponent; }

  double ulp(Wide x) const {
    const int exponent =
        std::clamp(std::ilogb(static_cast<double>(x)), smallest_exponent(), largest_exponent);
    return std::ldexp(1.0, exponent - mantissa_bits);
  }
};

Layout layout_of(Format format) {
  switch (format) {
    case Format::f16: return {"f16", 10, 15, 1, 0x1p-126, 0x1p16L};
    case Format::bf16: return {"bf16", 7, 127, 1, 0x1p-126, 0x1p128L};
    case Format::f32: return {"f32", 23, 127, 4, 0x1p-126, 0x1p128L};
    case Format::f64: break;
  }
  return {"f64", 52, 1023, 4, 0x1p-1022, 0x1p1024L};
}

// Besides the defaults: both signs, the values that formulas treat apart, and scales far from 1.
std::vector<std::pair<float, float>> parameter_sets(Algorithm algorithm) {
  constexpr float unbounded = std::numeric_limits<float>::infinity();
  switch (algorithm) {
    case Algorithm::relu: return {{0.1f, 0}, {-2, 0}};
    case Algorithm::elu: return {{0, 0}, {-0.7f, 0}, {1000, 0}};
    case Algorithm::linear: return {{0.1f, -1}, {0, 2.5f}};
    case Algorithm::soft_relu: return {{-1, 0}, {0.003f, 0}, {21.7f, 0}};
    case Algorithm::swish: return {{0, 0}, {1.702f, 0}, {-0.0011f, 0}};
    case Algorithm::clip:
    case Algorithm::clip_v2: return {{-1.5f, 0.25f}, {2, 2}, {-unbounded, 1}};
    case Algorithm::pow:
      return {{3, 0},      {0.5f, 2}, {-0.3f, 3},   {1, 4},         {2, 0.5f}, {1, -0.5f}, {1, 1.5f},
              {0.01f, -1}, {1, -2},   {1.3f, 0.1f}, {1e-3f, -2.7f}, {-5, 7},   {1, 200},   {0, -1.5f}};
    case Algorithm::hardsigmoid:
    case Algorithm::hardswish: return {{0.25f, 0.5f}, {-0.2f, 0.5f}, {0, 0.75f}, {2, 1}};
    default: return {};
  }
}

bool is_transcendental(Algorithm algorithm) {
  using enum Algorithm;
  constexpr Algorithm list[] = {elu, tanh,      logistic, soft_relu, mish, exp,
                                log, gelu_tanh, gelu_erf, swish,     pow};
  return std::ranges::find(list, algorithm) != std::end(list);
}

// Whether the result at x may be that of a nearby input. Never at a kink, nor where nothing is rounded before
// the last step.
bool may_move(const Case& c, double x) {
  if (x == 0 || !std::isfinite(x)) return false;
  if (c.algorithm == Algorithm::hardsigmoid || c.algorithm == Algorithm::hardswish) {
    const Wide u = Wide{c.alpha} * x + c.beta;
    return u != 0 && u != 1;
  }
  return is_transcendental(c.algorithm) || c.algorithm == Algorithm::linear;
}

std::vector<double> all_16_bit_values(const Layout& layout) {
  std::vector<double> values;
  const int hidden_bit = 1 << layout.mantissa_bits;
  for (int bits = 0; bits < 0x8000; ++bits) {
    const int field = bits / hidden_bit;
    const int mantissa = bits % hidden_bit;
    double x = std::ldexp(field == 0 ? mantissa : mantissa + hidden_bit,
                          std::max(field, 1) - layout.largest_exponent - layout.mantissa_bits);
    if (field > 2 * layout.largest_exponent) x = mantissa == 0 ? infinity : not_a_number;
    values.insert(values.end(), {x, -x});
  }
  return values;
}

template <class Real>
std::vector<double> sampled_values(const Case& c) {
  using Limits = std::numeric_limits<Real>;
  std::vector<double> values;
  const auto add = [&values](double x) {
    const double rounded = static_cast<Real>(x);
    values.insert(values.end(), {rounded, -rounded});
  };
  // From the generator's bits, since the standard distributions differ between libraries.
  std::mt19937_64 generator(1);
  const auto uniform = [&generator](double low, double high) {
    return low + (high - low) * std::ldexp(static_cast<double>(generator() >> 11), -53);
  };

  for (const double x : {0.0, infinity, not_a_number}) add(x);
  for (int exponent = Limits::min_exponent - Limits::digits; exponent < Limits::max_exponent; ++exponent) {
    for (const double mantissa : {1.0, uniform(1, 2), 2.0 - Limits::epsilon()})
      add(std::ldexp(mantissa, exponent));
  }

  // Kinks, ties, the roots of derivatives, the seams between a formula's pieces and the end of exp's range.
  const double rate = parameter_count(c.algorithm) == 0 || c.alpha == 0 || std::isinf(c.alpha) ? 1 : c.alpha;
  const double overflow = std::log(double{Limits::max()});
  for (const double point :
       {c.alpha, c.beta, c.beta / rate, (1 - c.beta) / rate, 0.5, 1.0, 1.5, 2.5, 3.0,
        0.5 / Limits::epsilon() + 0.5, 0.751791524693564, 0.752461422071016, 1.192431214515495,
        1.278464542761074 / rate, std::log(2.0), std::sqrt(2.0), overflow}) {
    Real x = static_cast<Real>(point);
    for (int step = 0; step < 4; ++step) x = std::nextafter(x, -Limits::infinity());
    for (int step = 0; step < 9; ++step, x = std::nextafter(x, Limits::infinity())) add(x);
  }

  for (int i = 0; i < 2000; ++i) add(uniform(0, 12));
  for (int i = 0; i < 1000; ++i) add(uniform(0, 2) / rate);
  // Where results leave the normal range: of the GeLUs, of the slope of tanh, and of the other exponentials.
  for (int i = 0; i < 2000; ++i) add(uniform(0.7, 1.05) * std::sqrt(2 * overflow));
  for (int i = 0; i < 500; ++i) add(uniform(0.95, 1.05) * std::cbrt(13.1 * overflow));
  for (int i = 0; i < 200; ++i) add(overflow / 2 + uniform(-2, 2));
  for (int i = 0; i < 500; ++i)
    add((overflow + uniform(-4, 16)) / (c.algorithm == Algorithm::elu ? 1 : rate));
  for (int i = 0; i < 500; ++i) add(uniform(0, 2 * overflow) / rate);
  return values;
}

std::vector<double> inputs_of(const Case& c, Format format) {
  if (format == Format::f32) return sampled_values<float>(c);
  if (format == Format::f64) return sampled_values<double>(c);
  return all_16_bit_values(layout_of(format));
}

Wide expected_at(const Case& c, Wide x) {
  return reference::activation(c.algorithm, c.form, x, c.alpha, c.beta);
}

// How far a result that is not NaN lies from the true values between low and high.
double ulps_outside(const Case& c, const Layout& layout, double result, Wide low, Wide high) {
  const Wide nearest = std::clamp(Wide{result}, low, high);
  if (result == 0 && std::fabs(nearest) < layout.flush_below && is_transcendental(c.algorithm)) return 0;
  if (std::isinf(nearest)) return nearest == result ? 0 : infinity;
  const Wide target = std::clamp(nearest, -layout.overflow, layout.overflow);
  const Wide distance = std::fabs(std::clamp(Wide{result}, -layout.overflow, layout.overflow) - target);
  return static_cast<double>(distance / layout.ulp(target));
}

// The least and the greatest true value over the inputs within 2 ULP of x, on x's side of zero.
std::pair<Wide, Wide> range_near(const Case& c, const Layout& layout, double x, Wide expected) {
  std::pair range{expected, expected};
  for (const int step : {-2, 2}) {
    const Wide neighbour = Wide{x} + step * layout.ulp(x);
    if (neighbour == 0 || (neighbour < 0) != (x < 0)) continue;
    const Wide y = expected_at(c, neighbour);
    range = {std::fmin(range.first, y), std::fmax(range.second, y)};
  }
  return range;
}

}  // namespace

double round_to(Format format, double x) {
  if (format == Format::f64 || !std::isfinite(x)) return x;
  const Layout layout = layout_of(format);
  const double rounded = std::rint(x / layout.ulp(x)) * layout.ulp(x);
  return std::fabs(rounded) < layout.overflow ? rounded : std::copysign(infinity, x);
}

const std::vector<Case>& cases() {
  static const std::vector<Case> all = [] {
    std::vector<Case> list;
    for (int index = 0; index < algorithm_count; ++index) {
      const auto algorithm = static_cast<Algorithm>(index);
      auto sets = parameter_sets(algorithm);
      sets.emplace(sets.begin(), default_alpha(algorithm), default_beta(algorithm));
      for (const auto& [alpha, beta] : sets) {
        for (const Form form : {Form::value, Form::derivative, Form::derivative_from_output}) {
          if (detail::refusal(algorithm, form, alpha, beta) == nullptr)
            list.push_back({algorithm, form, alpha, beta});
        }
      }
    }
    return list;
  }();
  return all;
}

std::string describe(const Case& c) {
  std::ostringstream text;
  text << name(c.algorithm);
  if (c.form != Form::value) text << " derivative";
  if (c.form == Form::derivative_from_output) text << " from output";
  if (parameter_count(c.algorithm) >= 1) text << ", alpha " << c.alpha;
  if (parameter_count(c.algorithm) >= 2) text << ", beta " << c.beta;
  return text.str();
}

Sweep::Sweep(const Case& c, Format format) : Sweep(c, format, inputs_of(c, format)) {}

Sweep::Sweep(const Case& c, Format format, std::vector<double> inputs)
    : case_(c), format_(format), inputs_(std::move(inputs)) {
  expected_.reserve(inputs_.size());
  for (const double x : inputs_) expected_.push_back(expected_at(c, x));
}

Verdict Sweep::check(std::span<const double> outputs) const {
  const Layout layout = layout_of(format_);
  std::ostringstream text;
  text << describe(case_) << ", " << layout.name << ": ";
  if (outputs.size() != inputs_.size()) {
    text << outputs.size() << " outputs for " << inputs_.size() << " inputs";
    return {false, infinity, text.str()};
  }

  double worst = 0;
  std::size_t where = 0;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const double result = outputs[i];
    // Classified as a double, because x87 arithmetic on NaN and infinity is slow.
    const double rounded = static_cast<double>(expected_[i]);
    if (result == rounded || (std::isnan(result) && std::isnan(rounded))) continue;
    double error = infinity;
    if (!std::isnan(result) && !std::isnan(rounded)) {
      error = ulps_outside(case_, layout, result, expected_[i], expected_[i]);
      if (error > worst && !layout.is_16_bit() && may_move(case_, inputs_[i])) {
        const auto [low, high] = range_near(case_, layout, inputs_[i], expected_[i]);
        error = ulps_outside(case_, layout, result, low, high);
      }
    }
    if (error > worst) {
      worst = error;
      where = i;
    }
  }

  text << worst << " ULP";
  text.precision(layout.mantissa_bits / 3 + 3);
  if (worst > 0)
    text << " at " << inputs_[where] << ": got " << outputs[where] << ", expected " << expected_[where];
  return {worst <= layout.allowed_ulps, worst, text.str()};
}

}  // namespace epifuse::accuracy
