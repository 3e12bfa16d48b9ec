// The activations in extended precision, written from their definitions. They share no formula with core/.
#pragma once

#include <epifuse/core/algorithms.hpp>

namespace epifuse::reference {

// For Form::derivative_from_output, x is the output y. Throws std::invalid_argument if there is no such form.
long double activation(Algorithm algorithm, Form form, long double x, long double alpha, long double beta);

}  // namespace epifuse::reference
