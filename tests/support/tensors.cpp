#include "support/tensors.hpp"

#include "reference/formats.hpp"
#include "support/checks.hpp"

namespace epifuse::test {
namespace {

/// A host copy of the bytes that a tensor spans.
struct Mirror {
  explicit Mirror(const Tensor& tensor)
      : target{"", tensor.memory == Memory::device},
        size(size_of(tensor.type)),
        offsets(offsets_of(tensor.shape, tensor.strides)),
        bytes(offsets.empty() ? 0 : (offsets.back() + 1) * size) {
    download(target, bytes.data(), tensor.data, bytes.size());
  }

  void* element(std::size_t index) { return &bytes[offsets[index] * size]; }

  Target target;
  int size;
  std::vector<std::int64_t> offsets;
  Image bytes;
};

}  // namespace

void write(const Tensor& tensor, const Values& values) {
  Mirror mirror(tensor);
  REQUIRE(values.size() == mirror.offsets.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    reference::encode(tensor.type, values[i], mirror.element(i));
  upload(mirror.target, tensor.data, mirror.bytes.data(), mirror.bytes.size());
}

Values read(const Tensor& tensor) {
  Mirror mirror(tensor);
  Values values(mirror.offsets.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = reference::decode(tensor.type, mirror.element(i));
  return values;
}

void check_tensors(const Scenario& scenario, const std::map<Id, Tensor>& outputs) {
  const reference::Expectation expectation = reference::evaluate(scenario);
  for (const auto& [id, tensor] : outputs) {
    const std::string report = mismatch(scenario, id, read(tensor), expectation.at(id));
    check_no_failure(report.empty() ? ""
                                    : report + "The View's strides are " + to_string(tensor.strides) + '\n' +
                                          describe(scenario));
  }
}

}  // namespace epifuse::test
