// The text of a tuning file, as docs/tuning.md defines it.
#pragma once

#include <epifuse/core/tuner.hpp>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace epifuse::detail {

// Names in lower case and single-spaced: the one form in which they are kept and compared.
TuningKey canonical(TuningKey key);
TuningEntry canonical(TuningEntry entry);

// What is wrong with a canonical entry, if anything.
std::optional<std::string> fault_in(const TuningEntry& entry);

struct TuningFile {
  LoadResult::Status status = LoadResult::Status::missing;
  std::vector<TuningEntry> entries;  // canonical and free of faults
  std::string problem;               // for a refused file: its path and the cause
};

TuningFile read_tuning_file(const std::filesystem::path& path);

// Throws Error if the text would be too large to be read back.
std::string tuning_file_text(const std::vector<TuningEntry>& entries);

}  // namespace epifuse::detail
