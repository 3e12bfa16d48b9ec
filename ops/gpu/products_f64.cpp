#include <epifuse/ops/gpu/precompiled.hpp>

template const epifuse::detail::ProductChains&
epifuse::detail::precompiled_products<epifuse::DataType::f64>();
