#pragma once

#include <stdexcept>

namespace epifuse {

/// Everything epifuse throws. A call that throws for its arguments has written nothing.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace epifuse
