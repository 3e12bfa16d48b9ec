#include "support/scenario.hpp"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <sstream>

#include <epifuse/ops/stages.hpp>

#include "reference/formats.hpp"

namespace epifuse::test {
namespace {

const char* name(Kind kind) {
#define EPIFUSE_ROW(name) #name,
  constexpr const char* names[] = {EPIFUSE_TEST_KINDS(EPIFUSE_ROW)};
#undef EPIFUSE_ROW
  return names[static_cast<int>(kind)];
}

void describe(const Step& step, std::ostream& out) {
  out << name(step.kind);
  if (step.kind == Kind::binary) out << ' ' << name(step.op);
  if (step.function) {
    out << ' ' << name(step.function->algorithm) << '(' << step.function->alpha << ", " << step.function->beta
        << ')';
  }
  const std::pair<const char*, Id> tensors[] = {
      {"", step.tensor},          {"condition ", step.condition},
      {"gamma ", step.gamma},     {"beta ", step.beta},
      {"dgamma ", step.dgamma},   {"dbeta ", step.dbeta},
      {"mean ", step.mean},       {"variance ", step.variance},
      {"inv_std ", step.inv_std}, {"mean_square ", step.mean_square}};
  for (const auto& [label, id] : tensors) {
    if (id != absent) out << ' ' << label << '#' << id;
  }
  if (step.scale != 1) out << " scale " << step.scale;
  if (step.zero_point != 0) out << " zero_point " << step.zero_point;
  if (step.kind == Kind::dropout || step.kind == Kind::dropout_backward) out << " p " << step.p;
  if (step.dropout.variant == DropoutVariant::index32) out << " index32";
  if (step.dropout.first_index != 0) out << " first_index " << step.dropout.first_index;
  if (step.dropout.origin.rank > 0) {
    out << " at " << to_string(step.dropout.origin) << " of " << to_string(step.dropout.global_shape);
  }
  if (step.scalars != DataType::none) out << " (scalars in memory, " << name(step.scalars) << ')';
  if (step.epsilon != Step{step.kind}.epsilon) out << " epsilon " << step.epsilon;
  if (step.axis != -1) out << " axis " << step.axis;
  if (step.global_statistics) out << " global_statistics";
  if (step.accumulate) out << " accumulate";
}

}  // namespace

Id Scenario::add(DataType type, const Shape& shape, const Values& values, const Layout& layout) {
  Values stored(shape.size());
  for (std::size_t i = 0; i < stored.size(); ++i) {
    stored[i] = i < values.size() ? reference::round_to(type, values[i]) : stored[i - values.size()];
  }
  // The arguments may refer to an earlier array, which growing the list would move.
  Array array{type, shape, std::move(stored), layout};
  arrays.push_back(std::move(array));
  return static_cast<Id>(arrays.size()) - 1;
}

void Scenario::lay_out(const Layout& layout) {
  for (Array& array : arrays) array.layout = layout;
}

Shape Scenario::shape() const {
  const Shape& a = arrays[source].shape;
  if (factor == absent) return a;
  const Shape& b = arrays[factor].shape;
  Shape product = a.rank >= b.rank ? a : b;
  const Shape& other = a.rank >= b.rank ? b : a;
  for (int from_end = 3; from_end <= other.rank; ++from_end) {
    if (product[product.rank - from_end] == 1)
      product[product.rank - from_end] = other[other.rank - from_end];
  }
  product[product.rank - 2] = a[a.rank - 2];
  product[product.rank - 1] = b[b.rank - 1];
  return product;
}

std::vector<Id> Scenario::outputs() const {
  std::vector<Id> ids = {destination};
  for (const Step& step : steps) {
    switch (step.kind) {
      case Kind::with_derivative:
      case Kind::dropout:
      case Kind::store:
      case Kind::column_sums:
      case Kind::quantize_mx: ids.push_back(step.tensor); break;
      case Kind::layernorm:
      case Kind::rmsnorm:
      case Kind::row_statistics:
        ids.insert(ids.end(), {step.mean, step.variance, step.inv_std, step.mean_square});
        break;
      default: ids.insert(ids.end(), {step.dgamma, step.dbeta});
    }
  }
  std::erase(ids, absent);
  return ids;
}

Scenario make_scenario(DataType type, const Shape& shape, const Values& values, std::vector<Step> steps) {
  Scenario scenario;
  scenario.source = scenario.add(type, shape, values);
  scenario.steps = std::move(steps);
  scenario.destination = scenario.add(type, shape);
  return scenario;
}

Scenario with_rows(Scenario scenario, std::int64_t first, std::int64_t count) {
  const std::int64_t rows = scenario.shape()[0];
  for (Id id = 0; id < std::ssize(scenario.arrays); ++id) {
    Array& array = scenario.arrays[id];
    const bool statistic = std::ranges::any_of(scenario.steps, [&](const Step& step) {
      return id == step.mean || id == step.variance || id == step.inv_std || id == step.mean_square;
    });
    if (id == scenario.factor || (array.shape.rank < 2 && !statistic) || array.shape[0] != rows) continue;
    const std::int64_t length = array.shape.size() / rows;
    Values values;
    values.reserve(count * length);
    for (std::int64_t i = 0; i < count; ++i) {
      const auto row = array.values.begin() + (first + i) % rows * length;
      values.insert(values.end(), row, row + length);
    }
    array.shape[0] = count;
    array.values = std::move(values);
  }
  return scenario;
}

Shape slice(const Shape& shape, int first, int last) {
  return {std::span(shape.values + first, shape.values + last)};
}

Shape strides_of(const Shape& shape, const Layout& layout) {
  std::vector<int> fastest_first(shape.rank);
  std::iota(fastest_first.begin(), fastest_first.end(), 0);
  if (!layout.column_major) std::ranges::reverse(fastest_first);
  for (unsigned i = 0; i < layout.shuffle; ++i) std::ranges::next_permutation(fastest_first);
  Shape strides = shape;
  std::int64_t stride = layout.step;
  for (const int axis : fastest_first) {
    strides[axis] = (layout.reversed >> axis & 1U) != 0 ? -stride : stride;
    stride = stride * shape[axis] + (axis == fastest_first[0] ? layout.padding : 0);
  }
  return strides;
}

std::vector<std::int64_t> offsets_of(const Shape& shape, const Shape& strides) {
  std::vector<std::int64_t> offsets(shape.size());
  if (offsets.empty()) return offsets;
  std::int64_t done = 1;
  for (int axis = shape.rank - 1; axis >= 0; --axis) {
    for (std::int64_t i = done; i < done * shape[axis]; ++i) offsets[i] = offsets[i - done] + strides[axis];
    done *= shape[axis];
  }
  return offsets;
}

std::vector<std::int64_t> broadcast_indices(const Shape& own, const Shape& shape) {
  const Shape dense = strides_of(own, row_major);
  Shape strides = shape;
  for (int axis = 0, i = own.rank - shape.rank; axis < shape.rank; ++axis, ++i) {
    strides[axis] = i >= 0 && own[i] != 1 ? dense[i] : 0;
  }
  return offsets_of(shape, strides);
}

std::string text(double value) {
  char buffer[32];
  return {buffer, std::to_chars(buffer, buffer + sizeof(buffer), value).ptr};
}

std::string describe(const Scenario& scenario) {
  std::ostringstream out;
  out << "  #" << scenario.source;
  if (scenario.factor != absent) out << " times #" << scenario.factor;
  for (const Step& step : scenario.steps) describe(step, out << " | ");
  out << " -> " << (scenario.destination == absent ? "none" : "#" + std::to_string(scenario.destination));
  for (std::size_t id = 0; id < scenario.arrays.size(); ++id) {
    const Array& array = scenario.arrays[id];
    out << (id % 2 == 0 ? "\n  #" : ";  #") << id << ' ' << name(array.type) << ' ' << to_string(array.shape)
        << " strides " << to_string(strides_of(array.shape, array.layout));
    if (array.layout.offset != 0) out << " offset " << array.layout.offset;
  }
  return out.str();
}

}  // namespace epifuse::test
