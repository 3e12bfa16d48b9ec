#include <epifuse/core/tuner.hpp>

#include <epifuse/core/atomic_file.hpp>
#include <epifuse/core/error.hpp>
#include <epifuse/core/tuning_file.hpp>
#include <epifuse/core/version.hpp>

#include <cstdio>

namespace epifuse {

std::optional<std::string> Tuner::find(const TuningKey& key) const {
  const Table::key_type wanted{version, detail::canonical(key)};
  const std::scoped_lock lock(mutex_);
  const auto found = table_.find(wanted);
  if (found == table_.end()) return std::nullopt;
  return found->second.entry.configuration;
}

void Tuner::record(const TuningKey& key, std::string configuration, double microseconds) {
  const TuningEntry entry =
      detail::canonical(TuningEntry{std::string(version), key, std::move(configuration), microseconds});
  if (const auto fault = detail::fault_in(entry)) throw Error("Tuner::record: " + *fault);
  const std::scoped_lock lock(mutex_);
  table_[{entry.library_version, entry.key}] = {entry, true};
}

std::size_t Tuner::size() const {
  const std::scoped_lock lock(mutex_);
  return table_.size();
}

std::vector<TuningEntry> Tuner::entries() const {
  const std::scoped_lock lock(mutex_);
  return entries_of(table_);
}

LoadResult Tuner::load(const std::filesystem::path& path) {
  const detail::TuningFile file = detail::read_tuning_file(path);
  if (file.status == LoadResult::Status::refused) {
    // One call, so that the lines of several ranks do not interleave.
    std::fprintf(stderr, "epifuse: %s. Continuing without it.\n", file.problem.c_str());
  }
  const std::scoped_lock lock(mutex_);
  merge(table_, file.entries);
  return {file.status, file.entries.size(), file.problem};
}

void Tuner::save(const std::filesystem::path& path, Overwrite overwrite) const {
  // A copy, so that look-ups do not wait for the file system.
  Table table = [this] {
    const std::scoped_lock lock(mutex_);
    return table_;
  }();
  detail::update_file(path, [&] {
    const detail::TuningFile file = detail::read_tuning_file(path);
    if (file.status == LoadResult::Status::refused && overwrite == Overwrite::no) {
      throw Error("Tuner::save: " + file.problem + ". Remove it, or pass Overwrite::yes to replace it.");
    }
    merge(table, file.entries);
    return detail::tuning_file_text(entries_of(table));
  });
}

void Tuner::merge(Table& table, const std::vector<TuningEntry>& from_file) {
  for (const TuningEntry& entry : from_file) {
    Slot& slot = table[{entry.library_version, entry.key}];
    if (!slot.recorded) slot.entry = entry;
  }
}

std::vector<TuningEntry> Tuner::entries_of(const Table& table) {
  std::vector<TuningEntry> entries;
  entries.reserve(table.size());
  for (const auto& [key, slot] : table) entries.push_back(slot.entry);
  return entries;
}

}  // namespace epifuse
