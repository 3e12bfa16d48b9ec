// The storage formats, from their definitions. They share no code with core/conversion.hpp.
#pragma once

#include <epifuse/core/storage.hpp>

namespace epifuse::reference {

constexpr bool is_integer(DataType type) {
  return type == DataType::s8 || type == DataType::u8 || type == DataType::s32;
}

/// What a store of `value` leaves in that type. An f32 pipeline limits s32 further; that is the caller's job.
double round_to(DataType type, double value);

/// `value` must be exact in the type.
void encode(DataType type, double value, void* address);
double decode(DataType type, const void* address);

}  // namespace epifuse::reference
