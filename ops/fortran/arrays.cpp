// A Fortran array's descriptor as an epifuse_tensor. The standard's C descriptor is the one way that gfortran
// describes every section rightly: seen from Fortran, one such as particles%y loses its offset or its stride.
#include <ISO_Fortran_binding.h>

#include <epifuse/ops/epifuse.h>

namespace {

epifuse_tensor describe(const CFI_cdesc_t& array, int type) {
  epifuse_tensor tensor = epifuse_strided(array.base_addr, EPIFUSE_HOST_MEMORY, type, -1, nullptr, nullptr);
  if (array.base_addr == nullptr) {
    // Not allocated or not associated: as one element at a null address, a call refuses it.
    tensor.rank = 0;
    return tensor;
  }
  if (array.rank > EPIFUSE_MAX_RANK) return tensor;
  const auto size = static_cast<CFI_index_t>(array.elem_len);
  for (int axis = 0; axis < array.rank; ++axis) {
    if (array.dim[axis].sm % size != 0) return tensor;
    // gfortran gives the extent of a(5:1) as -3.
    tensor.extents[axis] = array.dim[axis].extent > 0 ? array.dim[axis].extent : 0;
    tensor.strides[axis] = array.dim[axis].sm / size;
  }
  tensor.rank = array.rank;  // NOLINT(bugprone-signed-char-misuse): it is a number.
  return tensor;
}

}  // namespace

#define EPIFUSE_ARRAY(name, type) \
  extern "C" epifuse_tensor epifuse_array_##name(const CFI_cdesc_t* array) { return describe(*array, type); }
EPIFUSE_ARRAY(f32, EPIFUSE_F32)
EPIFUSE_ARRAY(f64, EPIFUSE_F64)
EPIFUSE_ARRAY(s8, EPIFUSE_S8)
EPIFUSE_ARRAY(s32, EPIFUSE_S32)
EPIFUSE_ARRAY(s64, EPIFUSE_S64)
EPIFUSE_ARRAY(bool, EPIFUSE_U8)
// Which 16-bit float these hold is for the user to say.
EPIFUSE_ARRAY(bits16, EPIFUSE_NONE)
#undef EPIFUSE_ARRAY
