// Hides ops/kokkos_rows.hpp; see kokkos_kernels.hpp beside this file.
#pragma once
