#include <epifuse/core/check.hpp>

#include <sstream>

namespace epifuse::detail {
namespace {

std::string text(double value) {
  std::ostringstream stream;
  stream << value;
  return stream.str();
}

Shape slice(const Shape& shape, int first, int last) {
  return {std::span(shape.values + first, shape.values + last)};
}

/// NumPy's rule, in one direction. With `exact`, only leading axes of 1 may be added or left out.
bool fits(const Shape& shape, const Shape& target, bool exact) {
  for (int i = shape.rank - 1, j = target.rank - 1; i >= 0 || j >= 0; --i, --j) {
    const std::int64_t extent = i >= 0 ? shape[i] : 1;
    if (extent != (j >= 0 ? target[j] : 1) && (exact || extent != 1)) return false;
  }
  return true;
}

/// The limit is more elements than any memory holds, and so few that no offset or size in bytes overflows.
bool is_possible_product(std::int64_t a, std::int64_t b) {
  constexpr std::int64_t most = std::int64_t{1} << 52;
  std::int64_t product = 0;
  return !__builtin_mul_overflow(a, b, &product) && product >= -most && product <= most;
}

class Checker {
 public:
  Checker(const Call& call, Memory unreachable) : call_(call), unreachable_(unreachable) {}

  Outline run() {
    const auto requests = call_.requests();
    const Request& first = requests.front();
    const Request& last = requests.back();
    if (last.position < 0) outline_.destination = &last.tensor;
    if (first.code.input == Input::product) {
      survey_product();
    } else {
      // Only the fill of an empty result has a constant source.
      outline_.source = first.code.input == Input::tensor ? first.tensor : last.tensor;
    }
    bool writes_something = false;
    for (const Request& request : requests) {
      survey(request);
      writes_something |= writes(request.code.op);
    }
    if (!writes_something) call_.refuse("the pipeline has neither a destination nor a tap");
    for (const Request& request : requests) {
      if (has_tensor(request)) check_shape(request);
      if (!is_plain(request.code)) check_parameters(request);
    }
    return outline_;
  }

 private:
  static bool has_tensor(const Request& request) {
    return has_operand(request.code) && request.code.op != Op::dropout &&
           request.code.input != Input::product && request.role != Role::destination;
  }

  /// The step only moves or combines a tensor's elements.
  static bool is_plain(Code code) {
    return count_parameters(code) == 0 && code.transform == Transform::none && !is_row_step(code.op);
  }

  const Shape& shape() const { return outline_.source.shape; }

  void survey_product() {
    for (const Request& factor : call_.factors()) check_tensor(factor);
    outline_.source = check_factors(call_);
    // f32 would round the sums of a bare integer product on their way to the destination.
    outline_.wide |= outline_.source.type == DataType::s32 && call_.requests().size() == 2 &&
                     outline_.destination != nullptr && outline_.destination->type == DataType::s32;
  }

  /// Checks what needs no other step, and gathers the outline.
  void survey(const Request& request) {
    if (has_tensor(request)) check_tensor(request);
    for (int i = 0, count = count_parameters(request.code); i < count; ++i) {
      const Scalar& scalar = request.scalars[i];
      if (scalar.type == DataType::none) continue;
      check_device_scalar(request, i);
      outline_.wide |= scalar.type == DataType::f64;
    }
    if (request.role == Role::destination && outline_.destination == nullptr) {
      call_.refuse(request, "the call has no destination to read");
    }
    if (is_row_step(request.code.op)) {
      if (row_stage_ != nullptr && row_stage_->position != request.position) {
        call_.refuse(request, "a pipeline holds one row stage, and stage " +
                                  std::to_string(row_stage_->position) + " (" + row_stage_->stage +
                                  ") is one");
      }
      row_stage_ = &request;
    }
    if (is_row_step(request.code.op) || request.code.op == Op::column_sum) set_row_axis(request);
  }

  void set_row_axis(const Request& request) {
    const int rank = shape().rank;
    int axis = request.axis < 0 ? request.axis + rank : request.axis;
    if (request.code.op == Op::column_sum && request.role != Role::row) {
      axis = std::max(rank - request.tensor.rank(), 0);
      if (axis == rank) refuse_argument(request, "must have the source's last axis, but has rank 0");
    }
    if (axis < 0 || axis >= rank) {
      call_.refuse(request, "axis " + std::to_string(request.axis) +
                                " is not an axis of the source, of shape " + to_string(shape()));
    }
    if (request.code.op == Op::block_scale) axis = rank;
    if (outline_.row_axis >= 0 && outline_.row_axis != axis) {
      call_.refuse(request,
                   "its rows are not those of an earlier stage; a pipeline has one division into rows");
    }
    outline_.row_axis = axis;
  }

  [[noreturn]] void refuse_argument(const Request& request, const std::string& reason) const {
    call_.refuse(request, request.argument + (" " + reason));
  }

  void check_memory(const Request& request, const char* argument, Memory memory) const {
    if (memory == Memory::any || memory != unreachable_) return;
    call_.refuse(request, std::string(argument) + " is in " + (memory == Memory::host ? "host" : "device") +
                              " memory, which this execution space cannot reach; copy it there first");
  }

  void check_tensor(const Request& request) {
    const Tensor& tensor = request.tensor;
    if (!tensor.present()) refuse_argument(request, "is required, but is absent");
    if (tensor.type >= DataType::s64) refuse_argument(request, "has a type that tensors cannot hold");
    if (tensor.rank() < 0 || tensor.rank() > max_rank || tensor.strides.rank != tensor.rank()) {
      refuse_argument(request, "needs one stride an axis, and at most 6 axes");
    }
    if (!is_possible(tensor.shape))
      refuse_argument(request, "has the impossible shape " + to_string(tensor.shape));
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      if (!is_possible_product(std::max<std::int64_t>(tensor.shape[axis] - 1, 1), tensor.strides[axis]))
        refuse_argument(request,
                        "has the strides " + to_string(tensor.strides) + ", which no memory can span");
    }
    if (tensor.shape.size() > 0 && tensor.data == nullptr)
      refuse_argument(request, "has elements but a null address");
    if ((reinterpret_cast<std::uintptr_t>(tensor.data) & (size_of(tensor.type) - 1)) != 0) {
      refuse_argument(request, "has an address that is not a multiple of its element size");
    }
    check_memory(request, request.argument, tensor.memory);
    outline_.wide |= tensor.type == DataType::f64;

    const auto require = [&](DataType a, DataType b) {
      if (tensor.type == a || tensor.type == b) return;
      refuse_argument(request,
                      std::string("must be ") + name(a) + " or " + name(b) + ", not " + name(tensor.type));
    };
    if (request.role == Role::statistic) require(DataType::f32, DataType::f64);
    if (request.role == Role::blocks) require(DataType::e8m0, DataType::u8);
    if (request.code.op == Op::store_mask) require(DataType::u8, DataType::s8);
  }

  void check_device_scalar(const Request& request, int index) const {
    const Scalar& scalar = request.scalars[index];
    const bool draws = request.code.op == Op::dropout || request.code.op == Op::apply_mask;
    const char* const dropout_names[] = {"p", "seed", "offset"};
    const char* const argument = draws ? dropout_names[index] : "a scalar parameter";
    const auto require = [&](bool good, const char* what) {
      if (!good) call_.refuse(request, std::string(argument) + " must be " + what);
    };
    require(scalar.single && scalar.address != nullptr, "a number or a tensor of one element");
    if (!draws) {
      require(scalar.type == DataType::f32 || scalar.type == DataType::f64 || scalar.type == DataType::s32,
              "f32, f64 or s32");
    } else if (index == 0) {
      require(scalar.type == DataType::f32, "f32");
    } else {
      require(scalar.type == DataType::s64, "a 64-bit integer");
    }
    require(reinterpret_cast<std::uintptr_t>(scalar.address) % size_of(scalar.type) == 0,
            "at an address that is a multiple of its size");
    check_memory(request, argument, scalar.memory);
  }

  void check_shape(const Request& request) const {
    const Shape& given = request.tensor.shape;
    const auto require = [&](bool good, const char* rule, const auto& wanted) {
      if (good) return;
      refuse_argument(request,
                      "has shape " + to_string(given) + ", but must " + rule + " " + to_string(wanted));
    };
    const int rank = shape().rank;
    const int axis = outline_.row_axis;
    if (request.role == Role::row || request.code.op == Op::column_sum) {
      const Shape row = slice(shape(), axis, rank);
      require(fits(given, row, true), "have the shape of a row,", row);
    } else if (request.role == Role::statistic) {
      const Shape rows = slice(shape(), 0, axis);
      Shape kept = shape();
      for (int i = axis; i < rank; ++i) kept[i] = 1;
      require(given == rows || given == kept || (given.rank == 1 && given[0] == rows.size()),
              "have one element a row,", rows);
    } else if (request.role == Role::blocks) {
      Shape blocks = shape();
      if (blocks[rank - 1] % mx_block != 0) {
        call_.refuse(request, "32 must divide the last extent of the source, of shape " + to_string(shape()));
      }
      blocks[rank - 1] /= mx_block;
      require(given == blocks, "have one element a block of 32 columns,", blocks);
    } else if (request.role == Role::full) {
      require(given == shape(), "have the source's shape", shape());
    } else {
      require(fits(given, shape(), false), "broadcast to the source's shape", shape());
    }
  }

  void check_parameters(const Request& request) const {
    const Code code = request.code;
    const Scalar& first = request.scalars[0];
    const bool on_host = first.type == DataType::none;
    if (is_builtin(code.transform)) {
      const double alpha = outline_.rounded(first.real);
      const double beta = outline_.rounded(request.scalars[1].real);
      if (static_cast<int>(code.algorithm) >= algorithm_count) call_.refuse(request, "no such algorithm");
      if (const char* reason = refusal(code.algorithm, static_cast<Form>(code.transform), alpha, beta)) {
        call_.refuse(request, std::string(name(code.algorithm)) + " with alpha " + text(alpha) +
                                  " and beta " + text(beta) + ": " + reason);
      }
    }
    if (code.transform == Transform::functor && outline_.wide && request.functor.f64 == nullptr) {
      call_.refuse(request, "the pipeline is f64, but the functor does not return double for a double");
    }
    if (request.role == Role::divisor && code.input == Input::constant && on_host) {
      const double scale = outline_.rounded(first.real);
      if (scale == 0 || scale != scale) refuse_argument(request, "must not be " + text(scale));
    }
    if ((code.op == Op::dropout || code.op == Op::apply_mask) && on_host &&
        !(first.real >= 0 && first.real <= 1)) {
      call_.refuse(request, "p must be in [0, 1], but is " + text(first.real));
    }
    if ((code.op == Op::moments || code.op == Op::load_statistic) && !(first.real >= 0)) {
      call_.refuse(request, "epsilon must be 0 or more, but is " + text(first.real));
    }
    if (code.op == Op::dropout) check_block(request);
    if (code.op == Op::standardize || code.op == Op::normalize) check_given_statistics(request);
    if (code.op == Op::block_scale) {
      const DataType type = outline_.destination != nullptr ? outline_.destination->type : DataType::none;
      if (type != DataType::f8_e4m3 && type != DataType::f8_e5m2) {
        call_.refuse(request, std::string("the destination must be f8_e4m3 or f8_e5m2, not ") + name(type));
      }
    }
  }

  void check_given_statistics(const Request& request) const {
    const auto mode = static_cast<RowMode>(request.mode);
    if (request.code.op == Op::normalize && mode != RowMode::fixed) return;
    int means = 0;
    int spreads = 0;
    for (const Request& other : call_.requests()) {
      if (other.code.op == Op::load_statistic)
        ++(static_cast<Statistic>(other.mode) == Statistic::mean ? means : spreads);
    }
    if (spreads != 1) call_.refuse(request, "it needs exactly one of variance, inv_std and mean_square");
    if (mode == RowMode::centred && means == 0) call_.refuse(request, "it needs the mean");
    if (mode == RowMode::uncentred && means != 0) call_.refuse(request, "it takes no mean");
  }

  void check_block(const Request& request) const {
    const DropoutOptions& options = *request.dropout;
    if (options.first_index < 0) call_.refuse(request, "first_index must not be negative");
    if (options.global_shape.rank == 0 && options.origin.rank == 0) return;
    bool inside = options.global_shape.rank == shape().rank && options.origin.rank == shape().rank;
    std::int64_t size = 1;
    for (int axis = 0; inside && axis < shape().rank; ++axis) {
      const std::int64_t extent = options.global_shape[axis];
      inside = extent >= 0 && options.origin[axis] >= 0 && options.origin[axis] <= extent - shape()[axis] &&
               !__builtin_mul_overflow(size, extent, &size);
    }
    if (!inside) {
      call_.refuse(request, "a block of shape " + to_string(shape()) + " at origin " +
                                to_string(options.origin) + " does not lie in global_shape " +
                                to_string(options.global_shape));
    }
  }

  const Call& call_;
  Memory unreachable_;
  Outline outline_;
  const Request* row_stage_ = nullptr;
};

}  // namespace

bool is_possible(const Shape& shape) {
  std::int64_t size = 1;
  for (int axis = 0; axis < shape.rank; ++axis) {
    if (shape[axis] < 0 || !is_possible_product(size, shape[axis])) return false;
    size *= std::max<std::int64_t>(shape[axis], 1);
  }
  return true;
}

Outline check(const Call& call, Memory unreachable) {
  const Outline outline = Checker(call, unreachable).run();
  check_overlap(call, outline);
  return outline;
}

}  // namespace epifuse::detail
