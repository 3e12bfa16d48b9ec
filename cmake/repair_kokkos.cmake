# In Debian 12's package Kokkos::kokkos names an include folder that does not exist, which stops the
# generate step. Its Kokkos_INCLUDE_DIRS is right.
block()
  get_target_property(imported Kokkos::kokkos IMPORTED)
  get_target_property(folder Kokkos::kokkos INTERFACE_INCLUDE_DIRECTORIES)
  if(imported AND Kokkos_INCLUDE_DIRS AND IS_ABSOLUTE "${folder}" AND NOT EXISTS "${folder}/Kokkos_Core.hpp")
    set_target_properties(Kokkos::kokkos PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${Kokkos_INCLUDE_DIRS}")
  endif()
endblock()
