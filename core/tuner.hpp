// The table of tuning results: which kernel configuration won for a device, op, type and size.
#pragma once

#include <compare>
#include <cstddef>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace epifuse {

// Letter case and spacing in the names do not matter: a Tuner keeps them in lower case, single-spaced.
struct TuningKey {
  std::string device, op, type;
  int bucket = 0;  // floor(log2(elements))

  auto operator<=>(const TuningKey&) const = default;
};

struct TuningEntry {
  std::string library_version;
  TuningKey key;
  std::string configuration;
  double microseconds = 0;

  bool operator==(const TuningEntry&) const = default;
};

struct LoadResult {
  enum class Status { loaded, missing, refused };

  Status status = Status::missing;
  std::size_t entries = 0;  // in the file, of every device and library version
  std::string message;      // why the file was refused; otherwise empty
};

enum class Overwrite { no, yes };

// Owned by the user and passed to calls. Safe to share between threads; holds no device resource.
class Tuner {
 public:
  // The winner's name, in lower case, if this version of the library has one for the key.
  [[nodiscard]] std::optional<std::string> find(const TuningKey& key) const;

  // Replaces any earlier result for the key. Throws Error for a blank name, a bucket outside 0 to 63,
  // or a time that is negative or not finite.
  void record(const TuningKey& key, std::string configuration, double microseconds);

  // Both include the entries of other library versions, which are kept only to be saved again.
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::vector<TuningEntry> entries() const;

  // Adds a file's entries; results that this Tuner recorded itself stay. A missing file adds nothing.
  // Nor does an unusable one, which is reported in the result and on stderr, and never by an exception.
  LoadResult load(const std::filesystem::path& path);

  // Merges the table into the file, atomically and under a lock, so that processes may share a file.
  // Throws Error if that fails, or if the file is one that load() refuses and `overwrite` is no.
  void save(const std::filesystem::path& path, Overwrite overwrite = Overwrite::no) const;

 private:
  struct Slot {
    TuningEntry entry;
    bool recorded = false;  // measured through this Tuner, and so newer than what a file holds
  };
  using Table = std::map<std::pair<std::string, TuningKey>, Slot>;

  static void merge(Table& table, const std::vector<TuningEntry>& from_file);
  static std::vector<TuningEntry> entries_of(const Table& table);

  mutable std::mutex mutex_;
  Table table_;
};

}  // namespace epifuse
