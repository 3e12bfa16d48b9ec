// The common chains of quantised layers, whose scales, biases and residuals are f32.
#include <epifuse/ops/gpu/precompiled.hpp>

namespace epifuse::detail {

using enum DataType;

const CompiledChain& precompiled_requantization() {
  static const CompiledChain chain = common::quantizing_chain<s32, f32>();
  return chain;
}

const CompiledChain& precompiled_quantized_layer() {
  static const CompiledChain chain = compile_fused<Storage<s8>, Storage<s8>, common::QuantizedLayer, float>();
  return chain;
}

}  // namespace epifuse::detail
