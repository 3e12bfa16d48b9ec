// A call as the user made it: unchecked steps over tensors of any shape. `plan` turns it into a Program.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <string>

#include <epifuse/core/steps.hpp>
#include <epifuse/core/tensor.hpp>

namespace epifuse {

/// Says which Philox stream dropout draws from, and where this tensor lies in a larger one.
struct DropoutOptions {
  DropoutVariant variant = DropoutVariant::offset64;
  /// Added to every element's index.
  std::int64_t first_index = 0;
  /// The shape of the whole tensor and this block's first coordinates in it. Give both or neither.
  Shape global_shape = {};
  Shape origin = {};
};

namespace detail {

/// A number given on the host, or the address of one that the execution space reads when the kernel runs.
struct Scalar {
  double real = 0;
  std::int64_t integer = 0;
  const void* address = nullptr;
  /// Of what `address` points to; `none` for a host value.
  DataType type = DataType::none;
  Memory memory = Memory::any;
  /// False when the caller gave a tensor with more or fewer elements than one.
  bool single = true;
};

/// A user's functor, as loops compiled with the user's code. A null loop means it cannot take that type.
struct HostFunctor {
  const void* object;
  void (*f32)(const void* object, const float* in, float* out, std::size_t count);
  void (*f64)(const void* object, const double* in, double* out, std::size_t count);
};

/// The shape that a step's tensor must have.
enum class Role : std::uint8_t {
  broadcast,    // anything that broadcasts to the source
  full,         // the source's
  row,          // one row's
  statistic,    // one element a row
  blocks,       // one element an mx block
  destination,  // no tensor of its own: the step reads the destination's old values
  divisor,      // as `broadcast`, and a constant must not be zero
};

struct Request {
  Code code;
  Role role = Role::broadcast;
  std::uint8_t mode = 0;
  /// The first axis of a row, for the steps of a row stage.
  int axis = -1;
  /// For messages. The source is at position 0 and the destination at -1.
  const char* stage = nullptr;
  const char* argument = "operand";
  int position = 0;
  Tensor tensor;
  Scalar scalars[3];
  const DropoutOptions* dropout = nullptr;
  HostFunctor functor = {};
};

class Call {
 public:
  /// `name` is the function that the user called.
  explicit Call(const char* name) : name_(name) {}

  /// Starts the next stage. The source is stage 0.
  void begin_stage(const char* stage) {
    stage_ = stage;
    if (++position_ > max_stages) refuse_stage();
  }

  /// Starts the destination, which is not counted as a stage.
  void begin_destination() { position_ = -1; }

  /// Appends a step to the current stage.
  Request& add(Code code) {
    if (count_ == max_steps) refuse_stage();
    Request& request = *new (&storage_.requests[count_++]) Request;
    request.code = code;
    request.stage = stage_;
    request.position = position_;
    return request;
  }

  /// Makes the source a product, and returns a and b, whose tensors are still to be set.
  std::span<Request, 2> add_product() {
    add({.op = Op::assign, .input = Input::product});
    (new (&factors_.requests[0]) Request)->argument = "a";
    (new (&factors_.requests[1]) Request)->argument = "b";
    return factors_.requests;
  }

  /// a and b if the source is a product; otherwise empty.
  std::span<const Request> factors() const {
    return {factors_.requests, storage_.requests[0].code.input == Input::product ? 2U : 0U};
  }

  const char* name() const { return name_; }
  std::span<const Request> requests() const { return {storage_.requests, static_cast<std::size_t>(count_)}; }

  /// Throws an Error that names the call and the request's stage.
  [[noreturn]] void refuse(const Request& request, const std::string& reason) const;
  [[noreturn]] void refuse(const std::string& reason) const;

 private:
  [[noreturn]] void refuse_stage() const;

  /// Left uninitialised: a small call cannot afford to clear it.
  template <int Size>
  union Storage {
    Storage() {}
    Request requests[Size];
  };
  Storage<max_steps> storage_;
  Storage<2> factors_;
  const char* name_;
  const char* stage_ = "source";
  int position_ = 0;
  int count_ = 0;
};

}  // namespace detail
}  // namespace epifuse
