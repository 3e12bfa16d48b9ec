// The chains that the library has no precompiled GPU kernel for, written with `|` on Views as a user would.
// Each entry compiles several kernels, so each chain comes in one or two types only.
#include <epifuse/ops/row_stages.hpp>

#include "bind.hpp"
#include "gelu_functor.hpp"

namespace epifuse::bench {
namespace {

class TypedChains {
  template <class T>
  [[nodiscard]] auto matrix(Slot slot) const {
    return matrix_view<T, DefaultSpace>(buffers_[slot]);
  }

 public:
  TypedChains(const DefaultSpace& space, const Buffers& buffers) : space_(space), buffers_(buffers) {}

  template <class T>
  [[nodiscard]] Launch functor_gelu() const {
    return to<T>(biased<T>() | map(GeluFunctor{}));
  }

  template <class Accumulator>
  [[nodiscard]] Launch postops() const {
    return quantized(dequantized<Accumulator>() | dropout(dropout_probability, dropout_seed, dropout_offset));
  }

  template <class Accumulator>
  [[nodiscard]] Launch postops_no_dropout() const {
    return quantized(dequantized<Accumulator>());
  }

  template <class T>
  [[nodiscard]] Launch bias_relu_add() const {
    return to<T>(biased<T>() | relu() | add(matrix<T>(Slot::other)));
  }

  template <class T>
  [[nodiscard]] Launch bias_gelu_mx() const {
    return to<Float8E4M3>(biased<T>() | gelu_tanh() | quantize_mx(matrix<E8M0>(Slot::block_scales)));
  }

  template <class T>
  [[nodiscard]] Launch gelu_backward_dbias() const {
    return to<T>(matrix<T>(Slot::source) | backward(gelu_tanh(), matrix<T>(Slot::other)) |
                 column_sums(vector<T>(Slot::dbeta)));
  }

  template <class T>
  [[nodiscard]] Launch gelu_with_derivative() const {
    return to<T>(matrix<T>(Slot::source) | with_derivative(gelu_tanh(), matrix<T>(Slot::derivative)));
  }

 private:
  template <class T>
  [[nodiscard]] auto vector(Slot slot) const {
    return vector_view<T, DefaultSpace>(buffers_[slot]);
  }

  template <class T>
  [[nodiscard]] auto biased() const {
    return matrix<T>(Slot::source) | bias(vector<T>(Slot::bias));
  }

  template <class Accumulator>
  [[nodiscard]] auto dequantized() const {
    return matrix<Accumulator>(Slot::source) |
           scale(source_scale(data_type_of<Accumulator>), vector<float>(Slot::scales)) |
           bias(vector<float>(Slot::bias));
  }

  template <class P>
  [[nodiscard]] Launch quantized(const P& head) const {
    return to<std::int8_t>(head | gelu_tanh() | add(matrix<float>(Slot::other)) |
                           quantize(output_scale, output_zero_point));
  }

  template <class T, class P>
  [[nodiscard]] Launch to(const P& pipeline) const {
    return bind_to(space_, pipeline, matrix<T>(Slot::destination));
  }

  const DefaultSpace& space_;
  const Buffers& buffers_;
};

}  // namespace

std::optional<Launch> bind_typed_chain(const DefaultSpace& space, const Case& problem,
                                       const Buffers& buffers) {
  if (problem.shape.rank != 2) return {};
  const TypedChains chains(space, buffers);
#define EPIFUSE_TYPED(chain, T) \
  if (problem.operation->name == #chain && problem.type == data_type_of<T>) return chains.chain<T>()
  EPIFUSE_TYPED(functor_gelu, Half);
  EPIFUSE_TYPED(functor_gelu, float);
  EPIFUSE_TYPED(postops, float);
  EPIFUSE_TYPED(postops, std::int32_t);
  EPIFUSE_TYPED(postops_no_dropout, float);
  EPIFUSE_TYPED(bias_relu_add, Half);
  EPIFUSE_TYPED(bias_gelu_mx, BFloat16);
  EPIFUSE_TYPED(gelu_backward_dbias, Half);
  EPIFUSE_TYPED(gelu_with_derivative, double);
#undef EPIFUSE_TYPED
  return {};
}

}  // namespace epifuse::bench
