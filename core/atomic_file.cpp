#include <epifuse/core/atomic_file.hpp>

#include <epifuse/core/error.hpp>

#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <system_error>

namespace epifuse::detail {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

File open_file(const fs::path& path, const char* mode) {
  File file(std::fopen(path.c_str(), mode));
  if (!file) throw_errno();
  return file;
}

// The lock is on a file of its own, because a rename gives the data a new inode. It is never removed,
// or a waiting process and a newcomer could lock two different files of one name. Closing releases it.
File lock_for(const fs::path& path) {
  File lock = open_file(path.string() + ".lock", "ae");
  while (flock(fileno(lock.get()), LOCK_EX) != 0) {
    // Some cluster file systems are mounted without locks. The update is still atomic there.
    if (errno == ENOSYS || errno == EOPNOTSUPP || errno == ENOLCK) break;
    if (errno != EINTR) throw_errno();
  }
  return lock;
}

void replace(const fs::path& path, const std::string& text) {
  // Process numbers repeat across the nodes that share a file system, so the name is random.
  const fs::path temporary = path.string() + ".tmp" + std::to_string(std::random_device{}());
  const File file = open_file(temporary, "wxe");
  try {
    if (std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() || std::fflush(file.get()) != 0 ||
        fsync(fileno(file.get())) != 0) {
      throw_errno();
    }
    if (fs::exists(path)) fs::permissions(temporary, fs::status(path).permissions());
    fs::rename(temporary, path);
  } catch (const std::system_error&) {
    std::remove(temporary.c_str());
    throw;
  }
}

}  // namespace

void update_file(const fs::path& path, const std::function<std::string()>& make_text) {
  const std::string failure = "cannot write '" + path.string() + "': ";
  try {
    // A rename would replace a link itself, not the file that it leads to.
    const fs::path target = fs::weakly_canonical(fs::absolute(path));
    if (!target.has_filename() || (fs::exists(target) && !fs::is_regular_file(target))) {
      throw Error(failure + "it is not a regular file");
    }
    fs::create_directories(target.parent_path());
    const File lock = lock_for(target);
    replace(target, make_text());
  } catch (const std::system_error& error) {
    throw Error(failure + error.code().message());
  }
}

}  // namespace epifuse::detail
