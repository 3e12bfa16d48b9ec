// The C API's stages. An epifuse_stage holds the C++ stage itself, so a call from C does the work of one from
// C++ and no more. If its arguments were wrong it holds the message instead.
#include <cstdio>
#include <cstring>
#include <new>

#include <epifuse/ops/c/description.hpp>
#include <epifuse/ops/row_stages.hpp>

namespace epifuse::detail::c {
namespace {

/// Arbitrary values, which memory that was never filled is unlikely to hold.
enum class Kind : std::uint64_t { tensor = 0x9e3779b97f4a7c15, product, stage, mistake };

struct Held {
  Kind kind;
  const char* name;
  void (*describe)(const void* object, Call& call);
  char object[sizeof(epifuse_stage) - 3 * sizeof(std::uint64_t)];
};
static_assert(sizeof(Held) <= sizeof(epifuse_stage) && alignof(Held) <= alignof(epifuse_stage));

template <class T>
void hold(Held& held, const T& object) {
  static_assert(std::is_trivially_copy_constructible_v<T> && std::is_trivially_destructible_v<T>,
                "C copies stages as bytes");
  static_assert(sizeof(T) <= sizeof(held.object) && alignof(T) <= alignof(Held));
  new (held.object) T(object);
  held.kind = Stage<T> ? Kind::stage : is_matmul<T> ? Kind::product : Kind::tensor;
  if constexpr (Stage<T>)
    held.describe = [](const void* stage, Call& call) { static_cast<const T*>(stage)->describe(call); };
}

/// `make(keep)` passes the C++ stage to `keep`, or throws.
template <class Make>
epifuse_stage made(const char* name, const Make& make) noexcept {
  epifuse_stage stage;
  Held& held = *new (&stage) Held;
  held.name = name;
  try {
    make([&](const auto& object) { hold(held, object); });
  } catch (const std::exception& error) {
    held.kind = Kind::mistake;
    std::snprintf(held.object, sizeof(held.object), "%s", error.what());
  }
  return stage;
}

template <class Use>
void with_scalar(const epifuse_tensor& value, const char* argument, const Use& use) {
  if (value.type == EPIFUSE_NUMBER) return use(value.number);
  if (value.type == EPIFUSE_INTEGER) return use(static_cast<double>(value.integer));
  if (value.type == EPIFUSE_NONE) throw Error(std::string(argument) + " is required, but is absent");
  use(to_tensor(value, argument));
}

template <class Use>
void with_counter(const epifuse_tensor& value, const char* argument, const Use& use) {
  if (value.type == EPIFUSE_INTEGER) return use(value.integer);
  if (value.type != EPIFUSE_S64)
    throw Error(std::string(argument) + " must be an epifuse_integer or a tensor of one EPIFUSE_S64");
  use(to_tensor(value, argument));
}

template <class Use>
void with_scale(const epifuse_tensor& scale, const epifuse_tensor& zero_point, const Use& use) {
  with_scalar(scale, "scale", [&](const auto& factor) {
    with_scalar(zero_point, "zero_point", [&](const auto& zero) { use(factor, zero); });
  });
}

/// The one of `count` enumerators that has this name.
template <class Enum>
Enum named(std::string_view wanted, int count, const char* what) {
  for (int i = 0; i < count; ++i) {
    if (wanted == name(static_cast<Enum>(i))) return static_cast<Enum>(i);
  }
  std::string message = "there is no " + std::string(what) + " \"" + std::string(wanted.substr(0, 32)) + "\"";
  for (int i = 0; i < count; ++i) message.append(i == 0 ? "; there are " : ", ").append(name(Enum(i)));
  throw Error(message);
}

auto to_activation(const epifuse_function& f) {
  const std::string_view text(f.name, strnlen(f.name, sizeof(f.name)));
  return activation(named<Algorithm>(text, algorithm_count, "activation"), f.alpha, f.beta);
}

BinaryOp to_op(const char* op) {
  return named<BinaryOp>(op != nullptr ? op : "", static_cast<int>(Op::assign), "operation");
}

Update to_update(bool accumulate) { return accumulate ? Update::add : Update::overwrite; }

/// Calls `use(options, statistics...)`, with NormBackwardOptions or NormOptions.
template <class CppOptions, class Use>
void with_rows(double epsilon, const epifuse_row_options* given, const Use& use) {
  const epifuse_row_options rows = given != nullptr ? *given : epifuse_row_options{};
  if (rows.row_axes < 0) throw Error("row_axes must not be negative");
  CppOptions options{epsilon, rows.row_axes == 0 ? -1 : -rows.row_axes};
  if constexpr (std::is_same_v<CppOptions, NormBackwardOptions>) {
    options.global_statistics = rows.global_statistics;
    options.update = to_update(rows.accumulate);
  }
  use(options, mean(to_tensor(rows.mean, "mean")), variance(to_tensor(rows.variance, "variance")),
      inv_std(to_tensor(rows.inv_std, "inv_std")), mean_square(to_tensor(rows.mean_square, "mean_square")));
}

DropoutOptions to_options(const epifuse_dropout_options& options) {
  if (options.variant != EPIFUSE_OFFSET64 && options.variant != EPIFUSE_INDEX32)
    throw Error("variant must be EPIFUSE_OFFSET64 or EPIFUSE_INDEX32");
  if (options.global_rank == 0 && options.global_shape[0] != 0)
    throw Error("global_shape is given, but global_rank is 0");
  return {options.variant == EPIFUSE_INDEX32 ? DropoutVariant::index32 : DropoutVariant::offset64,
          options.first_index, to_shape(options.global_shape, options.global_rank, "the global tensor"),
          to_shape(options.origin, options.global_rank, "the global tensor")};
}

const Held& held_in(const epifuse_stage& stage) { return *reinterpret_cast<const Held*>(&stage); }

constexpr const char* one_source = "a pipeline has one epifuse_source or epifuse_matmul, at its start";

[[noreturn]] void refuse(const Held& held, std::size_t position, const Call& call) {
  const std::string place = "stage " + std::to_string(position);
  if (held.kind == Kind::mistake)
    call.refuse((position > 0 ? place + " (" + held.name + "): " : "") + held.object);
  if (held.kind >= Kind::tensor && held.kind <= Kind::stage) call.refuse(one_source);
  call.refuse(place + " was not made by a function of epifuse; is the length right?");
}

/// All of a pipeline but its source, as one stage.
struct HeldStages : StageTag {
  std::span<const epifuse_stage> pipeline;

  void describe(Call& call) const {
    for (std::size_t i = 1; i < pipeline.size(); ++i) {
      const Held& held = held_in(pipeline[i]);
      if (held.kind != Kind::stage) refuse(held, i, call);
      held.describe(held.object, call);
    }
  }
};

}  // namespace

void describe(std::span<const epifuse_stage> pipeline, const epifuse_tensor& destination, Call& call) {
  if (pipeline.empty() || pipeline.data() == nullptr) call.refuse(one_source);
  Tensor output;
  try {
    output = to_tensor(destination, "the destination");
  } catch (const Error& error) {
    call.refuse(error.what());
  }
  const Held& first = held_in(pipeline.front());
  const void* const source = first.object;
  const HeldStages stages{{}, pipeline};
  if (first.kind == Kind::tensor) {
    describe_call(*static_cast<const Tensor*>(source) | stages, output, call);
  } else if (first.kind == Kind::product) {
    describe_call(*static_cast<const Matmul<Tensor, Tensor>*>(source) | stages, output, call);
  } else {
    refuse(first, 0, call);
  }
}

}  // namespace epifuse::detail::c

namespace ef = epifuse;
using namespace epifuse::detail::c;

epifuse_stage epifuse_source(epifuse_tensor x) {
  return made("source", [&](auto keep) { keep(to_tensor(x, "the source")); });
}

epifuse_stage epifuse_matmul(epifuse_tensor a, epifuse_tensor b) {
  return made("matmul", [&](auto keep) { keep(ef::matmul(to_tensor(a, "a"), to_tensor(b, "b"))); });
}

epifuse_function epifuse_named(const char* name) {
  epifuse_function f{};
  if (name != nullptr) std::strncpy(f.name, name, sizeof(f.name) - 1);
  if (const auto algorithm = ef::find_algorithm(f.name)) {
    f.alpha = ef::default_alpha(*algorithm);
    f.beta = ef::default_beta(*algorithm);
  }
  return f;
}

epifuse_stage epifuse_activation(epifuse_function f) {
  return made("activation", [&](auto keep) { keep(to_activation(f)); });
}

epifuse_stage epifuse_backward(epifuse_function f, epifuse_tensor x) {
  return made("backward", [&](auto keep) { keep(ef::backward(to_activation(f), to_tensor(x, "x"))); });
}

epifuse_stage epifuse_backward_from_output(epifuse_function f, epifuse_tensor y) {
  return made("backward_from_output",
              [&](auto keep) { keep(ef::backward_from_output(to_activation(f), to_tensor(y, "y"))); });
}

epifuse_stage epifuse_with_derivative(epifuse_function f, epifuse_tensor derivative) {
  return made("with_derivative", [&](auto keep) {
    keep(ef::with_derivative(to_activation(f), to_tensor(derivative, "derivative")));
  });
}

epifuse_stage epifuse_map(double (*function)(double, void*), void* context) {
  return made("map", [&](auto keep) {
    if (function == nullptr) throw ef::Error("the function is null");
    keep(ef::map([=](double value) { return function(value, context); }));
  });
}

epifuse_stage epifuse_binary(const char* op, epifuse_tensor operand) {
  return made("binary", [&](auto keep) {
    with_scalar(operand, "operand", [&](const auto& w) { keep(ef::binary(to_op(op), w)); });
  });
}

epifuse_stage epifuse_select(epifuse_tensor condition, epifuse_tensor operand) {
  return made("select", [&](auto keep) {
    with_scalar(operand, "operand",
                [&](const auto& w) { keep(ef::select(to_tensor(condition, "condition"), w)); });
  });
}

epifuse_stage epifuse_binary_activated(const char* op, epifuse_tensor operand, epifuse_function f) {
  return made("binary", [&](auto keep) {
    keep(ef::binary(to_op(op), to_tensor(operand, "operand") | to_activation(f)));
  });
}

epifuse_stage epifuse_select_activated(epifuse_tensor condition, epifuse_tensor operand, epifuse_function f) {
  return made("select", [&](auto keep) {
    keep(ef::select(to_tensor(condition, "condition"), to_tensor(operand, "operand") | to_activation(f)));
  });
}

epifuse_stage epifuse_bias(epifuse_tensor bias) {
  return made("bias", [&](auto keep) { keep(ef::bias(to_tensor(bias, "bias"))); });
}

epifuse_stage epifuse_scale(epifuse_tensor source_scale, epifuse_tensor weight_scale) {
  return made("scale", [&](auto keep) {
    with_scalar(source_scale, "source_scale", [&](const auto& factor) {
      keep(ef::scale(factor, to_tensor(weight_scale, "weight_scale")));
    });
  });
}

epifuse_stage epifuse_sum(epifuse_tensor scale, epifuse_tensor zero_point) {
  return made("sum", [&](auto keep) {
    with_scale(scale, zero_point, [&](const auto&... each) { keep(ef::sum(each...)); });
  });
}

epifuse_stage epifuse_quantize(epifuse_tensor scale, epifuse_tensor zero_point) {
  return made("quantize", [&](auto keep) {
    with_scale(scale, zero_point, [&](const auto&... each) { keep(ef::quantize(each...)); });
  });
}

epifuse_stage epifuse_quantize_mx(epifuse_tensor scales) {
  return made("quantize_mx", [&](auto keep) { keep(ef::quantize_mx(to_tensor(scales, "scales"))); });
}

epifuse_stage epifuse_store(epifuse_tensor output) {
  return made("store", [&](auto keep) { keep(ef::store(to_tensor(output, "output"))); });
}

epifuse_stage epifuse_column_sums(epifuse_tensor sums, bool accumulate) {
  return made("column_sums",
              [&](auto keep) { keep(ef::column_sums(to_tensor(sums, "sums"), to_update(accumulate))); });
}

epifuse_stage epifuse_dropout(epifuse_tensor p, epifuse_tensor seed, epifuse_tensor offset,
                              const epifuse_dropout_options* options) {
  const epifuse_dropout_options given = options != nullptr ? *options : epifuse_dropout_options{};
  return made("dropout", [&](auto keep) {
    with_scalar(p, "p", [&](const auto& probability) {
      with_counter(seed, "seed", [&](const auto& key) {
        with_counter(offset, "offset", [&](const auto& counter) {
          keep(ef::dropout(probability, key, counter, to_tensor(given.mask, "mask"), to_options(given)));
        });
      });
    });
  });
}

epifuse_stage epifuse_dropout_backward(epifuse_tensor p, epifuse_tensor mask) {
  return made("dropout_backward", [&](auto keep) {
    with_scalar(p, "p",
                [&](const auto& value) { keep(ef::dropout_backward(value, to_tensor(mask, "mask"))); });
  });
}

#define EPIFUSE_NORM(name)                                                                \
  epifuse_stage epifuse_##name(epifuse_tensor gamma, epifuse_tensor beta, double epsilon, \
                               const epifuse_row_options* options) {                      \
    return made(#name, [&](auto keep) {                                                   \
      with_rows<ef::NormOptions>(epsilon, options, [&](const auto&... rest) {             \
        keep(ef::name(to_tensor(gamma, "gamma"), to_tensor(beta, "beta"), rest...));      \
      });                                                                                 \
    });                                                                                   \
  }
EPIFUSE_NORM(layernorm)
EPIFUSE_NORM(rmsnorm)
EPIFUSE_NORM(normalize)
#undef EPIFUSE_NORM

epifuse_stage epifuse_row_statistics(double epsilon, const epifuse_row_options* options) {
  return made("row_statistics", [&](auto keep) {
    with_rows<ef::NormOptions>(epsilon, options,
                               [&](const auto&... each) { keep(ef::row_statistics(each...)); });
  });
}

#define EPIFUSE_NORM_BACKWARD(name)                                                                        \
  epifuse_stage epifuse_##name(epifuse_tensor x, epifuse_tensor gamma, epifuse_tensor dgamma,              \
                               epifuse_tensor dbeta, double epsilon, const epifuse_row_options* options) { \
    return made(#name, [&](auto keep) {                                                                    \
      with_rows<ef::NormBackwardOptions>(epsilon, options, [&](const auto&... rest) {                      \
        keep(ef::name(to_tensor(x, "x"), to_tensor(gamma, "gamma"), to_tensor(dgamma, "dgamma"),           \
                      to_tensor(dbeta, "dbeta"), rest...));                                                \
      });                                                                                                  \
    });                                                                                                    \
  }
EPIFUSE_NORM_BACKWARD(layernorm_backward)
EPIFUSE_NORM_BACKWARD(rmsnorm_backward)
#undef EPIFUSE_NORM_BACKWARD
