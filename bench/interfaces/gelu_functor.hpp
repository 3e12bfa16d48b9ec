#pragma once

#include <epifuse/core/math.hpp>

namespace epifuse::bench {

/// GeLU as a user would supply it, to be compared with the built-in stage.
struct GeluFunctor {
  template <class Real>
  EPIFUSE_FUNCTION Real operator()(Real x) const {
    return math::gelu_tanh(x);
  }
};

}  // namespace epifuse::bench
