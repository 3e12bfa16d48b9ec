// Any bytes in a tuning file are refused with a message, or load, and then survive being saved again.
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>

#include <epifuse/core/tuner.hpp>

namespace {

struct ScratchFile {
  std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("epifuse_fuzz_" + std::to_string(getpid()));
  std::filesystem::path path = folder / "tuning.json";

  ScratchFile() { std::filesystem::create_directory(folder); }
  ~ScratchFile() { std::filesystem::remove_all(folder); }
};

void require(bool good) {
  if (!good) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const ScratchFile file;
  std::ofstream(file.path, std::ios::binary)
      .write(reinterpret_cast<const char*>(data), static_cast<std::streamsize>(size));
  epifuse::Tuner tuner;
  const epifuse::LoadResult result = tuner.load(file.path);
  if (result.status != epifuse::LoadResult::Status::loaded) {
    require(!result.message.empty() && tuner.size() == 0);
    return 0;
  }
  tuner.save(file.path);
  epifuse::Tuner again;
  require(again.load(file.path).status == epifuse::LoadResult::Status::loaded);
  require(again.entries() == tuner.entries());
  return 0;
}
