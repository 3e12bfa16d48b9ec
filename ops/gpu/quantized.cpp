// The common chains that end in s8 or in mx blocks.
#include <epifuse/ops/gpu/common_slots.hpp>
#include <epifuse/ops/gpu/compiled_chain.hpp>

namespace epifuse::detail {
namespace {

using enum DataType;
using namespace common;

/// Post-ops in their usual order. The operands after the source have type `Type`.
template <DataType Source, DataType Type = Source>
CompiledChain to_s8() {
  using Steps = Signature<stream(Op::assign, Source), column_scale(Type), per_column(Op::add, Type),
                          optional(bare(Op::dropout)), any_activation(), optional(stream(Op::add, Type))>;
  return compile_chain<decltype(Steps{} + Quantize{}), float>();
}

template <DataType Type>
CompiledChain to_mx() {
  return compile_chain<Signature<stream(Op::assign, Type), per_column(Op::add, Type), any_activation(),
                                 bare(Op::block_scale), bare(Op::store, f8_e4m3)>,
                       float>();
}

}  // namespace

std::span<const CompiledChain> precompiled_quantizations() {
  static const CompiledChain chains[] = {to_s8<f16>(), to_s8<bf16>(), to_s8<f32>(), to_s8<s32, f32>(),
                                         to_mx<f16>(), to_mx<bf16>(), to_mx<f32>()};
  return chains;
}

const CompiledChain& precompiled_quantized_layer() {
  static const CompiledChain chain = compile_fused<Storage<s8>, Storage<s8>, QuantizedLayer, float>();
  return chain;
}

}  // namespace epifuse::detail
