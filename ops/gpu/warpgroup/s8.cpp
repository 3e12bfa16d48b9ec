#include <epifuse/ops/gpu/warpgroup/precompiled.hpp>

template const epifuse::detail::hip::WarpgroupKernels&
epifuse::detail::precompiled_warpgroups<epifuse::DataType::s8>();
