// Reads and writes the elements of any View from the host. Kokkos::deep_copy would compile a dozen GPU
// kernels for each type of View.
#pragma once

#include <map>

#include "support/scenario.hpp"

namespace epifuse::test {

/// Values are in row-major order. Both wait for all work before them. Strides must not be negative.
void write(const Tensor& tensor, const Values& values);
Values read(const Tensor& tensor);

/// Each tensor holds what the reference expects of the scenario's output with that Id.
void check_tensors(const Scenario& scenario, const std::map<Id, Tensor>& outputs);

}  // namespace epifuse::test
