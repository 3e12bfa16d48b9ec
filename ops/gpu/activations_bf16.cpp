#include <epifuse/ops/gpu/precompiled.hpp>

template std::span<const epifuse::detail::CompiledChain>
epifuse::detail::precompiled_activations<epifuse::DataType::bf16>();
