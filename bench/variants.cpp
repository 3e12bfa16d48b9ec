#include "variants.hpp"

#include <array>
#include <stdexcept>

namespace epifuse::bench {
namespace {

struct Entry {
  const char* name;
  const char* group = "";
  Memory memory = Memory::any;
  bool built = true;
  const char* needs = "";
};

/// In the order of Variant.
constexpr auto entries = std::to_array<Entry>({
    {"default"},
    {"kokkos"},
    {"interpreted"},
    {"pipe", "interfaces"},
    {"named", "interfaces"},
    {"chain", "interfaces"},
    {"c", "interfaces"},
    {"fortran", "interfaces", Memory::any, EPIFUSE_BENCH_FORTRAN, "a build with the Fortran module"},
    {"onednn", "peers", Memory::host, EPIFUSE_BENCH_ONEDNN,
     "--space host, and a build with dnnl_ROOT set to a oneDNN 3 prefix"},
    {"cublaslt", "peers", Memory::device, EPIFUSE_BENCH_CUBLASLT,
     "a cuda build with cuBLASLt, on the device"},
    {"cudnn", "peers", Memory::device, EPIFUSE_BENCH_CUDNN, "a cuda build that found cudnn.h, on the device"},
    {"split", "peers", Memory::device, EPIFUSE_BENCH_CUBLASLT, "a cuda build with cuBLASLt, on the device"},
    {"unfused"},
    {"empty"},
});

}  // namespace

const char* name(Variant variant) { return entries[static_cast<std::size_t>(variant)].name; }

std::vector<Variant> find_variants(const std::string& word, Memory memory) {
  std::vector<Variant> found;
  std::string names;
  bool is_group = false;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const Entry& entry = entries[index];
    const bool runs = entry.built && (entry.memory == Memory::any || entry.memory == memory);
    if (word == entry.name) {
      if (!runs) throw std::invalid_argument("the variant " + word + " needs " + entry.needs);
      return {static_cast<Variant>(index)};
    }
    if (!word.empty() && word == entry.group) {
      is_group = true;
      if (runs) found.push_back(static_cast<Variant>(index));
    }
    names.append(entry.name).append(" | ");
  }
  if (!is_group)
    throw std::invalid_argument("bad variant '" + word + "': expected " + names + "interfaces | peers");
  return found;
}

}  // namespace epifuse::bench
