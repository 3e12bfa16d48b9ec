// epifuse: fused neural-network kernels for Kokkos applications. This header is the whole public interface.
#pragma once

#include <epifuse/core/math.hpp>
#include <epifuse/core/tuner.hpp>
#include <epifuse/core/version.hpp>
#include <epifuse/ops/gemm.hpp>
#include <epifuse/ops/merge_statistics.hpp>
#include <epifuse/ops/named.hpp>
#include <epifuse/ops/team.hpp>
