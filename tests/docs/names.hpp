// The variables that the manual's C++ takes for granted.
#pragma once

#include <cstdint>

#include <epifuse/epifuse.hpp>

namespace manual {

namespace ef = epifuse;

template <class Data>
using View = Kokkos::View<Data, ef::DefaultSpace>;

extern const ef::DefaultSpace space;
extern const View<float**> x, y, w, dx, dy, dw, residual, dresidual, sum;
extern const View<float*> bias, dbias, gamma, beta, dgamma, dbeta, scales, m, v, r;
extern const View<std::int32_t**> acc;
extern const View<std::int8_t**> y8;
extern const float p, scale, zero_point;
extern const std::int64_t seed, offset;
extern const decltype(x | ef::relu()) pipeline;

}  // namespace manual
