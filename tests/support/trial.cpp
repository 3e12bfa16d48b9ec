#include "support/trial.hpp"

#include <algorithm>
#include <cstring>

#include "reference/formats.hpp"
#include "support/chain.hpp"

namespace epifuse::test {
namespace {

constexpr std::int64_t alignment = 64;
constexpr std::int64_t guard_bytes = 4 * alignment;
/// Huge in every float type, so that a read outside an array spoils a sum; and no result looks like it.
constexpr unsigned char guard_byte = 0x7b;

}  // namespace

Trial::Trial(Scenario scenario) : scenario_(std::move(scenario)), image_(guard_bytes, guard_byte) {
  for (const Array& array : scenario_.arrays) place(array);
  scalars_ = reserve(static_cast<std::int64_t>(scenario_.steps.size() * sizeof(StoredScalars)));
  for (std::size_t i = 0; i < scenario_.steps.size(); ++i) {
    const StoredScalars scalars(scenario_.steps[i]);
    std::memcpy(&image_[scalars_ + i * sizeof(scalars)], &scalars, sizeof(scalars));
  }
}

std::int64_t Trial::reserve(std::int64_t bytes) {
  const auto start = static_cast<std::int64_t>(image_.size());
  image_.resize(start + (bytes + alignment - 1) / alignment * alignment + guard_bytes, guard_byte);
  return start;
}

void Trial::place(const Array& array) {
  const Shape strides = strides_of(array.shape, array.layout);
  std::vector<std::int64_t> places = offsets_of(array.shape, strides);
  const auto [lowest, highest] =
      places.empty() ? std::ranges::minmax_result<std::int64_t>{} : std::ranges::minmax(places);
  const std::int64_t size = size_of(array.type);
  const std::int64_t before = array.layout.offset - lowest;
  const std::int64_t origin = reserve((before + highest + 1) * size) + before * size;
  for (std::size_t i = 0; i < places.size(); ++i) {
    places[i] = origin + places[i] * size;
    reference::encode(array.type, array.values[i], &image_[places[i]]);
  }
  placements_.push_back({origin, strides, std::move(places)});
}

Tensor Trial::tensor(const Target& target, Id id) const {
  if (id == absent) return {};
  const Array& array = scenario_.arrays[id];
  return {arena(target, image_.size()) + placements_[id].origin, array.type, array.shape,
          placements_[id].strides, target.gpu ? Memory::device : Memory::host};
}

Arguments Trial::prepare(const Target& target) const {
  upload(target, arena(target, image_.size()), image_.data(), image_.size());
  return arguments(target);
}

Arguments Trial::arguments(const Target& target) const {
  const std::byte* const block = arena(target, image_.size());
  Arguments arguments{tensor(target, scenario_.source),
                      {},
                      tensor(target, scenario_.destination),
                      tensor(target, scenario_.factor)};
  for (std::size_t i = 0; i < scenario_.steps.size(); ++i) {
    append(
        arguments.chain, scenario_.steps[i], [&](Id id) { return tensor(target, id); },
        block + scalars_ + i * sizeof(StoredScalars));
  }
  return arguments;
}

Outcome Trial::finish(const Target& target, const Arguments& arguments) const {
  Outcome outcome{Image(image_.size()), {}};
  try {
    test::run(target, arguments);
  } catch (const Error& error) {
    outcome.error = error.what();
  }
  download(target, outcome.image.data(), arena(target, image_.size()), image_.size());
  return outcome;
}

std::vector<Target> Trial::variants(const std::vector<Target>& on) const {
  std::vector<Target> all = on;
  if (scenario_.factor == absent) return all;
  for (const Target& target : on) {
    if (!target.configuration.empty() && !is_instruction_set(target.configuration)) continue;
    Route route;
    try {
      route = explain(target, arguments(target));
    } catch (const Error&) {
      // Running on the target reports it.
      continue;
    }
    for (const std::string& candidate : route.candidates) {
      if (candidate == route.configuration || is_instruction_set(candidate)) continue;
      const std::string name = (target.gpu ? target.name : "host/fast") + '/' + candidate;
      if (std::ranges::count(all, name, &Target::name) == 0)
        all.push_back({name, target.gpu, target.options, candidate});
    }
  }
  return all;
}

Values Trial::values(const Outcome& outcome, Id id) const {
  const std::vector<std::int64_t>& places = placements_[id].places;
  const DataType type = scenario_.arrays[id].type;
  Values result(places.size());
  for (std::size_t i = 0; i < places.size(); ++i)
    result[i] = reference::decode(type, &outcome.image[places[i]]);
  return result;
}

std::string Trial::fault(const Outcome& outcome) const {
  if (!outcome.error.empty()) return "the call threw: " + outcome.error;
  Image restored = outcome.image;
  for (const Id id : scenario_.outputs()) {
    const int size = size_of(scenario_.arrays[id].type);
    for (const std::int64_t place : placements_[id].places)
      std::memcpy(&restored[place], &image_[place], size);
  }
  if (restored == image_) return {};
  const std::int64_t byte = std::ranges::mismatch(restored, image_).in1 - restored.begin();
  std::string report = "a byte outside the outputs changed; it is at";
  for (std::size_t id = 0; id < placements_.size(); ++id) {
    report += " #" + std::to_string(id) + (byte < placements_[id].origin ? "" : "+") +
              std::to_string(byte - placements_[id].origin);
  }
  return report;
}

std::string Trial::context(const Target& target) const {
  std::string report = "  on " + target.name + (target.options.reproducible ? ", reproducible" : "");
  try {
    const Route route = explain(target, arguments(target));
    report += std::string(": path ") + (route.path == Path::fast ? "fast" : "kokkos") + ", configuration '" +
              route.configuration + "', " + route.reason;
  } catch (const Error&) {
    report += ": no route";
  }
  return report + '\n' + describe(scenario_);
}

}  // namespace epifuse::test
