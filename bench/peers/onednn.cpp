// An operation becomes a short list of oneDNN primitives, created once and bound to each set of tensors.
#include "peers.hpp"

#include <algorithm>
#include <list>
#include <unordered_map>

#include <oneapi/dnnl/dnnl.hpp>

namespace epifuse::bench {
namespace {

using dnnl::algorithm;
using dnnl::memory;

memory::data_type type_of(DataType type) {
  switch (type) {
    case DataType::f32: return memory::data_type::f32;
    case DataType::f64: return memory::data_type::f64;
    case DataType::f16: return memory::data_type::f16;
    case DataType::bf16: return memory::data_type::bf16;
    case DataType::s32: return memory::data_type::s32;
    case DataType::s8: return memory::data_type::s8;
    default: throw Unsupported(std::string("oneDNN has no such op for ") + name(type));
  }
}

algorithm algorithm_of(Algorithm ours) {
  switch (ours) {
#define EPIFUSE_ROW(name, ...) \
  case Algorithm::name: return algorithm::eltwise_##name;
    EPIFUSE_ALGORITHMS(EPIFUSE_ROW)
#undef EPIFUSE_ROW
  }
  return algorithm::undef;
}

/// A tensor with leading axes of one element added, up to `rank`.
memory::desc describe(const Tensor& tensor, int rank = 0) {
  const auto added = static_cast<std::size_t>(std::max(rank - tensor.rank(), 0));
  memory::dims extents(added, 1);
  memory::dims strides(added, tensor.shape.size());
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    extents.push_back(tensor.shape[axis]);
    strides.push_back(tensor.strides[axis]);
  }
  return {extents, type_of(tensor.type), strides};
}

/// An element step in oneDNN's terms: a binary op if it has an operand, else an eltwise one.
struct Entry {
  algorithm kind;
  std::optional<Slot> operand = {};
  float alpha = 0;
  float beta = 0;
};

std::vector<Entry> entries_of(const Case& problem) {
  std::vector<Entry> entries;
  const auto eltwise = [&](algorithm kind, double alpha, double beta) {
    entries.push_back({kind, {}, static_cast<float>(alpha), static_cast<float>(beta)});
  };
  for (const Step& step : problem.operation->steps) {
    switch (step.kind) {
      case Kind::scale:
        entries.push_back({algorithm::binary_mul, Slot::scales});
        eltwise(algorithm::eltwise_linear, source_scale(problem.type), 0);
        break;
      case Kind::bias: entries.push_back({algorithm::binary_add, Slot::bias}); break;
      case Kind::add: entries.push_back({algorithm::binary_add, Slot::other}); break;
      case Kind::mul: entries.push_back({algorithm::binary_mul, Slot::other}); break;
      case Kind::activation:
      case Kind::functor: eltwise(algorithm_of(step.algorithm), step.alpha, step.beta); break;
      case Kind::quantize: eltwise(algorithm::eltwise_linear, 1 / output_scale, output_zero_point); break;
      case Kind::row_statistics:
      case Kind::layernorm:
      case Kind::rmsnorm: break;
      default: throw Unsupported("oneDNN has no form of this chain");
    }
  }
  return entries;
}

/// The choices that a user of oneDNN's matmul has.
struct ProductForm {
  bool packed;      // the weights are reordered once, into the layout that oneDNN prefers
  bool transposed;  // the result's transpose is computed, which makes a column-major one row-major
  bool fused;       // the element steps are post-ops, not a second pass
};

std::vector<ProductForm> product_forms(const Case& problem) {
  const Operation& operation = *problem.operation;
  const bool left = problem.layout == Layout::left;
  std::vector<ProductForm> forms = {{false, left, true}};
  if (entries_of(problem).size() > 1 && !operation.has(Kind::quantize)) forms.push_back({!left, left, false});
  // The right factor of a weight's gradient changes with every call.
  if (!left && operation.factors != Factors::left_transposed) forms.push_back({true, false, true});
  return forms;
}

class Sequence {
 public:
  Sequence(const Case& problem, const Buffers& buffers) : problem_(problem), buffers_(buffers) {}

  /// Fused: one primitive with post-ops. Otherwise one each, in place in the destination.
  void add_forward(bool fused) {
    const std::vector<Entry> entries = entries_of(problem_);
    const std::size_t group = fused ? entries.size() : 1;
    Slot input = Slot::source;
    for (std::size_t first = 0; first < entries.size(); first += group) {
      add_elements(input, std::span(entries).subspan(first, group));
      input = Slot::destination;
    }
    if (problem_.operation->ends_in_norm()) add_norm(input);
  }

  void add_product(const ProductForm& form) {
    const std::vector<Entry> all = entries_of(problem_);
    std::span<const Entry> entries = all;
    const auto oriented = [&](int number, Slot slot) { return argument(number, slot, form.transposed); };
    Argument source = oriented(DNNL_ARG_SRC, form.transposed ? Slot::weights : Slot::source);
    Argument weights = oriented(DNNL_ARG_WEIGHTS, form.transposed ? Slot::source : Slot::weights);
    const Argument result = oriented(DNNL_ARG_DST, Slot::destination);
    Arguments arguments = {source, result};
    memory::desc bias;
    if (!form.transposed && !entries.empty() && entries[0].operand == Slot::bias) {
      bias = arguments.emplace_back(argument(DNNL_ARG_BIAS, Slot::bias)).layout;
      entries = entries.subspan(1);
    }
    const std::size_t fused = form.fused ? entries.size() : 0;
    const memory::desc& plain = weights.layout;
    const dnnl::matmul::primitive_desc description(
        engine_, source.layout,
        form.packed ? memory::desc(plain.get_dims(), plain.get_data_type(), memory::format_tag::any) : plain,
        bias, result.layout, post_ops_of(entries.first(fused), arguments, form.transposed));
    if (form.packed) weights.own_layout = description.weights_desc();
    arguments.push_back(weights);
    push(description, arguments);
    if (form.packed) names_ += "(packed)";
    if (fused < entries.size()) add_elements(Slot::destination, entries);
    if (problem_.operation->ends_in_norm()) add_norm(Slot::destination);
    if (problem_.operation->has(Kind::row_statistics)) add_row_statistics();
  }

  void add_activation_backward() {
    const Step& step = last_step();
    const algorithm kind = algorithm_of(step.algorithm);
    const auto alpha = static_cast<float>(step.alpha);
    const auto beta = static_cast<float>(step.beta);
    const memory::desc data = full(Slot::other);
    const dnnl::eltwise_forward::primitive_desc hint(engine_, dnnl::prop_kind::forward_training, kind, data,
                                                     data, alpha, beta);
    push(dnnl::eltwise_backward::primitive_desc(engine_, kind, data, data, data, alpha, beta, hint),
         gradient_arguments());
  }

  void add_norm_backward() {
    const memory::desc data = full(Slot::other);
    const auto type = type_of(problem_.type);
    Arguments arguments = gradient_arguments();
    // RMS normalisation has no mean, but a valid tensor in that place does no harm.
    add_plain(arguments, DNNL_ARG_MEAN, is_centred() ? Slot::mean : Slot::variance);
    add_plain(arguments, DNNL_ARG_VARIANCE, Slot::variance);
    add_plain(arguments, DNNL_ARG_SCALE, Slot::gamma);
    add_plain(arguments, DNNL_ARG_DIFF_SCALE, Slot::dgamma);
    add_plain(arguments, DNNL_ARG_DIFF_SHIFT, Slot::dbeta);
    const memory::desc statistics = describe(buffers_[Slot::variance]);
    const dnnl::layer_normalization_forward::primitive_desc hint(
        engine_, dnnl::prop_kind::forward_training, data, data, statistics, type, epsilon, norm_flags());
    push(dnnl::layer_normalization_backward::primitive_desc(engine_, dnnl::prop_kind::backward, data, data,
                                                            data, statistics, type, type, epsilon,
                                                            norm_flags(), hint),
         arguments);
  }

  [[nodiscard]] Implementation bind(const std::vector<Buffers>& sets) const {
    using Bound = std::pair<dnnl::primitive, std::unordered_map<int, memory>>;
    auto bound = std::make_shared<std::vector<std::vector<Bound>>>(sets.size());
    for (std::size_t set = 0; set < sets.size(); ++set) {
      for (const auto& [primitive, arguments] : primitives_) {
        auto& memories = (*bound)[set].emplace_back(primitive, Bound::second_type{}).second;
        for (const Argument& argument : arguments) {
          memories.emplace(argument.number, memory_of(argument, sets[set]));
        }
      }
    }
    return {names_, [bound, engine = engine_, stream = dnnl::stream(engine_)](std::size_t set) mutable {
              for (const auto& [primitive, memories] : (*bound)[set]) primitive.execute(stream, memories);
              stream.wait();
            }};
  }

 private:
  struct Argument {
    int number;
    Slot slot;
    memory::desc layout;
    /// If set, the primitive gets memory of its own in this layout, which starts as a copy of the tensor.
    std::optional<memory::desc> own_layout = {};
  };
  using Arguments = std::list<Argument>;

  static constexpr auto epsilon = static_cast<float>(norm_epsilon);

  [[nodiscard]] const Step& last_step() const { return problem_.operation->steps.back(); }
  [[nodiscard]] memory::desc full(Slot slot) const { return describe(buffers_[slot], problem_.shape.rank); }
  [[nodiscard]] Argument argument(int number, Slot slot, bool transposed = false) const {
    return {number, slot, transposed ? full(slot).permute_axes({1, 0}) : full(slot)};
  }

  [[nodiscard]] memory memory_of(const Argument& argument, const Buffers& buffers) const {
    memory given(argument.layout, engine_, buffers[argument.slot].data);
    if (!argument.own_layout) return given;
    memory own(*argument.own_layout, engine_);
    dnnl::stream stream(engine_);
    dnnl::reorder(given, own).execute(stream, given, own);
    stream.wait();
    return own;
  }

  [[nodiscard]] Arguments gradient_arguments() const {
    return {argument(DNNL_ARG_SRC, Slot::other), argument(DNNL_ARG_DIFF_DST, Slot::source),
            argument(DNNL_ARG_DIFF_SRC, Slot::destination)};
  }

  void add_plain(Arguments& arguments, int number, Slot slot) const {
    if (buffers_[slot].present()) arguments.push_back({number, slot, describe(buffers_[slot])});
  }

  [[nodiscard]] bool is_centred() const {
    return last_step().kind == Kind::layernorm || last_step().kind == Kind::layernorm_backward;
  }

  [[nodiscard]] dnnl::normalization_flags norm_flags() const {
    using Flags = dnnl::normalization_flags;
    if (is_centred()) return Flags::use_scale | Flags::use_shift;
#if DNNL_VERSION_MAJOR > 3 || DNNL_VERSION_MINOR >= 9
    return Flags::use_scale | Flags::rms_norm;
#else
    throw Unsupported("this oneDNN has no RMS normalisation");
#endif
  }

  /// Also adds their operands to `arguments`.
  dnnl::primitive_attr post_ops_of(std::span<const Entry> entries, Arguments& arguments,
                                   bool transposed = false) const {
    dnnl::post_ops post_ops;
    for (const Entry& entry : entries) {
      if (entry.operand) {
        arguments.push_back(argument(DNNL_ARG_ATTR_MULTIPLE_POST_OP(post_ops.len()) | DNNL_ARG_SRC_1,
                                     *entry.operand, transposed));
        post_ops.append_binary(entry.kind, arguments.back().layout);
      } else {
        post_ops.append_eltwise(entry.kind, entry.alpha, entry.beta);
      }
    }
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(post_ops);
    return attributes;
  }

  void add_elements(Slot input, std::span<const Entry> entries) {
    Arguments arguments = {argument(DNNL_ARG_SRC, input), argument(DNNL_ARG_DST, Slot::destination)};
    const dnnl::primitive_attr attributes = post_ops_of(entries.subspan(1), arguments);
    const Entry& head = entries[0];
    const memory::desc output = full(Slot::destination);
    if (head.operand) {
      arguments.push_back(argument(DNNL_ARG_SRC_1, *head.operand));
      push(dnnl::binary::primitive_desc(engine_, head.kind, full(input), full(*head.operand), output,
                                        attributes),
           arguments);
    } else {
      push(dnnl::eltwise_forward::primitive_desc(engine_, dnnl::prop_kind::forward_inference, head.kind,
                                                 full(input), output, head.alpha, head.beta, attributes),
           arguments);
    }
  }

  void add_norm(Slot input) {
    Arguments arguments = {argument(DNNL_ARG_SRC, input), argument(DNNL_ARG_DST, Slot::destination)};
    add_plain(arguments, DNNL_ARG_SCALE, Slot::gamma);
    add_plain(arguments, DNNL_ARG_SHIFT, Slot::beta);
    push(dnnl::layer_normalization_forward::primitive_desc(engine_, dnnl::prop_kind::forward_inference,
                                                           full(input), full(Slot::destination),
                                                           type_of(problem_.type), epsilon, norm_flags()),
         arguments);
  }

  /// oneDNN's fast way to a row's moments is a layernorm whose result is not used. The mean's square is then
  /// added to the variance.
  void add_row_statistics() {
    const memory::desc data = full(Slot::destination);
    const memory::desc rows = describe(buffers_[Slot::row_mean]);
    push(dnnl::layer_normalization_forward::primitive_desc(engine_, dnnl::prop_kind::forward_training, data,
                                                           data, rows, epsilon,
                                                           dnnl::normalization_flags::none),
         {argument(DNNL_ARG_SRC, Slot::destination),
          {DNNL_ARG_DST, Slot::destination, data, data},
          {DNNL_ARG_MEAN, Slot::row_mean, rows},
          {DNNL_ARG_VARIANCE, Slot::row_mean_square, rows}});
    dnnl::post_ops sum;
    sum.append_sum();
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(sum);
    push(dnnl::binary::primitive_desc(engine_, algorithm::binary_mul, rows, rows, rows, attributes),
         {{DNNL_ARG_SRC_0, Slot::row_mean, rows},
          {DNNL_ARG_SRC_1, Slot::row_mean, rows},
          {DNNL_ARG_DST, Slot::row_mean_square, rows}});
  }

  void push(const dnnl::primitive_desc& description, Arguments arguments) {
    if (!names_.empty()) names_ += '+';
    names_ += description.impl_info_str();
    primitives_.emplace_back(dnnl::primitive(description), std::move(arguments));
  }

  const Case& problem_;
  const Buffers& buffers_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  std::vector<std::pair<dnnl::primitive, Arguments>> primitives_;
  std::string names_;
};

}  // namespace

Implementations bind_onednn(const Case& problem, const std::vector<Buffers>& sets) {
  const Operation& operation = *problem.operation;
  Implementations ways;
  const auto attempt = [&](const auto& build) {
    Sequence sequence(problem, sets[0]);
    try {
      std::invoke(build, sequence);
      Implementation way = sequence.bind(sets);
      // oneDNN's reference kernels take over 100 ns an element, which would be most of a run's time.
      constexpr std::int64_t most_for_reference = 1 << 16;
      if (problem.shape.size() <= most_for_reference || !way.configuration.contains("ref:"))
        ways.push_back(std::move(way));
    } catch (const dnnl::error& error) {
      // A type that a primitive does not take can come back as either.
      if (error.status != dnnl_unimplemented && error.status != dnnl_invalid_arguments) throw;
    }
  };
  if (operation.is_product()) {
    for (const ProductForm& form : product_forms(problem)) {
      attempt([&](Sequence& sequence) { sequence.add_product(form); });
    }
  } else if (operation.has(Kind::backward) && operation.steps.size() == 1) {
    attempt(&Sequence::add_activation_backward);
  } else if (operation.has(Kind::layernorm_backward) || operation.has(Kind::rmsnorm_backward)) {
    attempt(&Sequence::add_norm_backward);
  } else {
    attempt([](Sequence& sequence) { sequence.add_forward(true); });
    // Separate passes can beat post-ops, but an s8 destination cannot hold the values between them.
    if (entries_of(problem).size() > 1 && !operation.has(Kind::quantize)) {
      attempt([](Sequence& sequence) { sequence.add_forward(false); });
    }
  }
  if (ways.empty()) throw Unsupported("oneDNN has no optimised kernel for this type and layout here");
  return ways;
}

}  // namespace epifuse::bench
