#include <epifuse/core/check.hpp>
#include <epifuse/core/overlap.hpp>

namespace epifuse::detail {
namespace {

std::string title(const Request& request) {
  if (request.position <= 0) return request.argument;
  return std::string(request.argument) + " of stage " + std::to_string(request.position) + " (" +
         request.stage + ")";
}

// These two are rarely reached, and inlined would crowd the loop that calls them out of its registers.
[[gnu::noinline]] void check_pair(const Call& call, const Request& output, const Request& other,
                                  const Tensor& tensor) {
  if (stores_elements(output.code.op) && other.code.input == Input::tensor &&
      coincide(output.tensor, tensor)) {
    if (&other < &output) return;
    // Whether the reader should see the old values or the new would be anyone's guess.
    call.refuse(output, std::string(output.argument) + " would overwrite " + title(other) +
                            " before it is read; put this tap after that stage");
  }
  if (overlap(output.tensor, tensor)) {
    call.refuse(output, std::string(output.argument) + " overlaps " + title(other) +
                            "; an output may only be exactly the source or a full-shape operand");
  }
}

[[gnu::noinline]] void check_scalars(const Call& call, const Request& output, const Request& other) {
  for (const Scalar& scalar : other.scalars) {
    if (scalar.address != nullptr &&
        overlap(output.tensor, Tensor::row_major(scalar.address, scalar.type, {}))) {
      call.refuse(other, "a scalar parameter lies inside " + title(output) + ", which the call writes");
    }
  }
}

void check_factor(const Call& call, const Request& output, const Request& factor) {
  if (!overlap(output.tensor, factor.tensor)) return;
  call.refuse(output, std::string(output.argument) + ", of shape " + to_string(output.tensor.shape) +
                          ", overlaps " + factor.argument + ", of shape " + to_string(factor.tensor.shape) +
                          "; a product cannot be computed in place");
}

}  // namespace

void check_overlap(const Call& call, const Outline& outline) {
  const auto requests = call.requests();
  Span spans[max_steps];
  bool has_addresses = false;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Tensor& tensor = outline.tensor_of(requests[i]);
    spans[i] = tensor.present() ? span_of(tensor) : Span{0, 0};
    for (const Scalar& scalar : requests[i].scalars) has_addresses |= scalar.address != nullptr;
  }
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Request& output = requests[i];
    if (!writes(output.code.op)) continue;
    if (overlaps_itself(output.tensor)) {
      call.refuse(output, std::string(output.argument) + ", of shape " + to_string(output.tensor.shape) +
                              " and strides " + to_string(output.tensor.strides) + ", overlaps itself");
    }
    for (const Request& factor : call.factors()) check_factor(call, output, factor);
    for (std::size_t j = 0; j < requests.size(); ++j) {
      const Request& other = requests[j];
      if (j != i && spans[i].meets(spans[j])) check_pair(call, output, other, outline.tensor_of(other));
      if (has_addresses) check_scalars(call, output, other);
    }
  }
}

void check_merge(std::int64_t parts, const Tensor& part_means, const Tensor& part_variances,
                 const Tensor& mean, const Tensor& variance) {
  const Call call("merge_statistics");
  const auto require = [&](const char* argument, const Tensor& tensor, const Shape& shape) {
    if (tensor.shape == shape) return;
    call.refuse(std::string(argument) + " has shape " + to_string(tensor.shape) + ", but must have " +
                to_string(shape));
  };
  require("variance", variance, mean.shape);
  require("part_means", part_means, {parts, mean.shape[0]});
  require("part_variances", part_variances, {parts, mean.shape[0]});
  for (const Tensor* input : {&part_means, &part_variances}) {
    if (overlap(mean, *input) || overlap(variance, *input)) call.refuse("an output overlaps the parts");
  }
  if (overlap(mean, variance)) call.refuse("mean overlaps variance");
}

}  // namespace epifuse::detail
