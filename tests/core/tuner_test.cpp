#include <epifuse/core/tuner.hpp>

#include <epifuse/core/error.hpp>
#include <epifuse/core/version.hpp>

#include <doctest/doctest.h>

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <limits>
#include <sstream>
#include <thread>

namespace {

namespace fs = std::filesystem;
using epifuse::Error;
using epifuse::LoadResult;
using epifuse::Overwrite;
using epifuse::Tuner;
using epifuse::TuningEntry;
using epifuse::TuningKey;
using Status = LoadResult::Status;

const TuningKey key{"first card", "bias_gelu", "f16", 24};

// Files of format version 1 must load for good: never regenerate this one.
const fs::path format_1_file = fs::path(EPIFUSE_TEST_FOLDER) / "core" / "tuning_format_1.json";
const std::vector<TuningEntry> format_1_entries = {
    {"0.0.1", key, "block128_pack8", 40.5},
    {"0.1.0", {"second card", "layernorm", "f32", 20}, "block256_pack4", 7.25}};

std::string read(const fs::path& path) {
  REQUIRE_MESSAGE(fs::exists(path), path.string());
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  REQUIRE(text.find(from) != std::string::npos);
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

class ScratchFolder {
 public:
  ScratchFolder() = default;
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }

  void write(const std::string& text) const { std::ofstream(path, std::ios::binary) << text; }

  struct Loaded {
    LoadResult result;
    std::string standard_error;
  };
  Loaded load_into(Tuner& tuner) const {
    const fs::path log = folder / "stderr.txt";
    std::FILE* file = std::fopen(log.c_str(), "w");
    const int original = dup(STDERR_FILENO);
    dup2(fileno(file), STDERR_FILENO);
    const LoadResult result = tuner.load(path);
    dup2(original, STDERR_FILENO);
    close(original);
    std::fclose(file);
    return {result, read(log)};
  }

  [[nodiscard]] std::vector<TuningEntry> saved_entries() const {
    Tuner tuner;
    REQUIRE(tuner.load(path).status == Status::loaded);
    return tuner.entries();
  }

  // The whole contract for a file that cannot be used.
  void check_refused(const std::string& text, const std::string& cause) const {
    write(text);
    Tuner tuner;
    const auto [result, standard_error] = load_into(tuner);
    INFO("expected '", cause, "' in: ", result.message);
    CHECK(result.status == Status::refused);
    CHECK(result.message.find(cause) != std::string::npos);
    CHECK(result.message.find(path.string()) != std::string::npos);
    CHECK(result.message.size() < path.string().size() + 300);
    CHECK(standard_error == "epifuse: " + result.message + ". Continuing without it.\n");
    CHECK(tuner.size() == 0);

    tuner.record(key, "fresh", 1);
    CHECK_THROWS_AS(tuner.save(path), Error);
    CHECK((read(path) == text));
    tuner.save(path, Overwrite::yes);
    CHECK(saved_entries() == tuner.entries());
  }

  const fs::path folder = make_folder();
  const fs::path path = folder / "tuning.json";

 private:
  static fs::path make_folder() {
    std::string name = fs::temp_directory_path() / "epifuse_tuner_XXXXXX";
    REQUIRE(mkdtemp(name.data()) != nullptr);
    return name;
  }
};

constexpr int writers = 4;
constexpr int saves_each = 25;

// Each save comes from a new Tuner, so an entry that one save loses is not restored by the next.
void save_one_by_one(const fs::path& path, int writer) {
  for (int bucket = 0; bucket < saves_each; ++bucket) {
    Tuner tuner;
    tuner.record({"card " + std::to_string(writer), "relu", "f32", bucket}, "winner", 1);
    tuner.save(path);
  }
}

}  // namespace

TEST_SUITE_BEGIN("tuner");

TEST_CASE("a result serves only its own device and op and type and bucket") {
  Tuner tuner;
  CHECK_FALSE(tuner.find(key));
  tuner.record(key, "slow", 9);
  tuner.record(key, "fast", 3);
  CHECK(tuner.find(key) == "fast");
  CHECK(tuner.find({" First  CARD ", "Bias_GELU", "F16", 24}) == "fast");
  CHECK(tuner.entries() == std::vector<TuningEntry>{{std::string(epifuse::version), key, "fast", 3}});

  CHECK_FALSE(tuner.find({"second card", key.op, key.type, key.bucket}));
  CHECK_FALSE(tuner.find({key.device, "relu", key.type, key.bucket}));
  CHECK_FALSE(tuner.find({key.device, key.op, "bf16", key.bucket}));
  CHECK_FALSE(tuner.find({key.device, key.op, key.type, 25}));
}

TEST_CASE("a result that could not be loaded again is not recorded") {
  Tuner tuner;
  CHECK_THROWS_AS(tuner.record(key, " ", 1), Error);
  CHECK_THROWS_AS(tuner.record({"", "relu", "f32", 3}, "a", 1), Error);
  CHECK_THROWS_AS(tuner.record({"card", "relu", "f32", -1}, "a", 1), Error);
  CHECK_THROWS_AS(tuner.record({"card", "relu", "f32", 64}, "a", 1), Error);
  CHECK_THROWS_AS(tuner.record(key, "a", -1), Error);
  CHECK_THROWS_AS(tuner.record(key, "a", std::numeric_limits<double>::quiet_NaN()), Error);
  CHECK(tuner.size() == 0);
}

TEST_CASE("a file of format version 1 loads") {
  Tuner tuner;
  const LoadResult result = tuner.load(format_1_file);
  CHECK(result.status == Status::loaded);
  CHECK(result.entries == 2);
  CHECK(tuner.entries() == format_1_entries);
}

TEST_CASE_FIXTURE(ScratchFolder, "saved results serve a later run") {
  Tuner first;
  first.record(key, "block64_pack2", 0.1 + 0.2);
  first.save(path);
  Tuner second;
  CHECK(load_into(second).standard_error.empty());
  CHECK(second.find(key) == "block64_pack2");
  CHECK(second.entries() == first.entries());
}

TEST_CASE_FIXTURE(ScratchFolder, "entries of another version or device are kept and not used") {
  Tuner tuner;
  tuner.load(format_1_file);
  CHECK_FALSE(tuner.find(key));
  CHECK_FALSE(tuner.find({"third card", "layernorm", "f32", 20}));
  tuner.save(path);
  CHECK(saved_entries() == format_1_entries);
}

TEST_CASE_FIXTURE(ScratchFolder, "a recorded result outranks the file and a loaded one does not") {
  Tuner writer;
  writer.record(key, "old", 1);
  writer.save(path);
  Tuner reader;
  reader.load(path);

  writer.record(key, "new", 2);
  writer.load(path);
  CHECK(writer.find(key) == "new");
  writer.save(path);
  reader.save(path);
  CHECK(saved_entries() == writer.entries());
}

TEST_CASE_FIXTURE(ScratchFolder, "a missing file is a quiet miss") {
  Tuner tuner;
  const auto [result, standard_error] = load_into(tuner);
  CHECK(result.status == Status::missing);
  CHECK(result.message.empty());
  CHECK(standard_error.empty());
  CHECK_FALSE(fs::exists(path));
}

TEST_CASE_FIXTURE(ScratchFolder, "a file that an editor has rewritten reads like a clean one") {
  const std::string clean = read(format_1_file);
  for (const std::string& text :
       {replaced(clean, "\n", "\r\n"), "\xEF\xBB\xBF" + clean, "\n" + replaced(clean, "\n", " \t\n\n"),
        replaced(clean, "\n", ""), replaced(clean, "first card", " First   CARD "),
        replaced(clean, "block", "BLOCK"), replaced(clean, "epifuse-tuning", "Epifuse-Tuning "),
        replaced(clean, "\"entries\"", "\" Entries \""), replaced(clean, "_version", " Version"),
        replaced(clean, "24", "24.0"), replaced(clean, "\"op\"", R"("note": ["mine"], "OP")")}) {
    CAPTURE(text);
    write(text);
    CHECK(saved_entries() == format_1_entries);
  }
}

TEST_CASE_FIXTURE(ScratchFolder, "an unusable file gives one message and is not overwritten unasked") {
  const std::string clean = read(format_1_file);
  check_refused("", "it is empty");
  check_refused(" \r\n", "it is empty");
  check_refused(clean.substr(0, clean.find("layernorm")), "cut short");
  check_refused("op,block\nrelu,128\n", "not JSON");
  check_refused('"' + std::string(100000, 'x'), "not JSON");
  check_refused("[1, 2]", "not an epifuse tuning file");
  check_refused(R"({"format": 1, "entries": []})", "not an epifuse tuning file");
  check_refused(replaced(clean, "\"format_version\": 1", "\"format_version\": 2"), "format version 2");
  check_refused(replaced(clean, "\"entries\"", "\"items\""), "\"entries\" is missing");
  check_refused(replaced(clean, "\"f32\"", "32"), "in entry 2, \"type\" must be a string");
  check_refused(replaced(clean, "20", "20.5"), "in entry 2, \"bucket\" must be a small whole number");
  check_refused(replaced(clean, "20", "4294967316"), "in entry 2, \"bucket\" must be a small whole number");
  check_refused(replaced(clean, "20", "64"), "in entry 2, \"bucket\" is 64");
  check_refused(replaced(clean, "40.5", "1e999"), "overflow");
  check_refused(std::string(1000000, '['), "nested");
  check_refused(clean + std::string(std::size_t{16} << 20, ' '), "larger than 16 MB");
}

TEST_CASE_FIXTURE(ScratchFolder, "a file cut at any byte leaves the table as it was") {
  const std::string clean = read(format_1_file);
  Tuner tuner;
  tuner.record(key, "mine", 1);
  for (std::size_t length = 0; length <= clean.rfind('}'); ++length) {
    write(clean.substr(0, length));
    CHECK(load_into(tuner).result.status == Status::refused);
  }
  CHECK(tuner.size() == 1);
}

TEST_CASE_FIXTURE(ScratchFolder, "a folder in the file's place is neither read nor replaced") {
  fs::create_directory(path);
  Tuner tuner;
  CHECK(load_into(tuner).result.status == Status::refused);
  CHECK_THROWS_AS(tuner.save(path, Overwrite::yes), Error);
  CHECK(fs::is_directory(path));
}

TEST_CASE_FIXTURE(ScratchFolder, "saving makes missing folders and reports a place it cannot write") {
  const Tuner tuner;
  tuner.save(folder / "new" / "tuning.json");
  CHECK(fs::exists(folder / "new" / "tuning.json"));
  write("a file");
  CHECK_THROWS_AS(tuner.save(path / "tuning.json"), Error);
}

TEST_CASE_FIXTURE(ScratchFolder, "saving through a link keeps the link and the file's permissions") {
  const fs::perms mode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_write;
  write(read(format_1_file));
  fs::permissions(path, mode);
  fs::create_symlink(path, folder / "link");
  Tuner tuner;
  tuner.record(key, "mine", 1);
  tuner.save(folder / "link");
  CHECK(fs::is_symlink(folder / "link"));
  CHECK(fs::status(path).permissions() == mode);
  CHECK(saved_entries().size() == 3);
}

TEST_CASE_FIXTURE(ScratchFolder, "four processes that save at once lose nothing") {
  std::array<pid_t, writers> children{};
  for (int writer = 0; writer < writers; ++writer) {
    children.at(writer) = fork();
    REQUIRE(children.at(writer) >= 0);
    if (children.at(writer) > 0) continue;
    // A child must not return into the test runner, nor run its destructors.
    try {
      save_one_by_one(path, writer);
    } catch (...) {
      _exit(1);
    }
    _exit(0);
  }

  int torn_reads = 0;
  for (const pid_t child : children) {
    int status = -1;
    while (waitpid(child, &status, WNOHANG) == 0) torn_reads += Tuner().load(path).status == Status::refused;
    CHECK(status == 0);
  }
  CHECK(torn_reads == 0);
  CHECK(saved_entries().size() == writers * saves_each);
  // The file and its lock, and no temporary file.
  CHECK(std::distance(fs::directory_iterator(folder), {}) == 2);
}

TEST_CASE_FIXTURE(ScratchFolder, "threads share one tuner and one file") {
  Tuner tuner;
  std::atomic<int> hits = 0;
  {
    std::array<std::jthread, writers> threads;
    for (int writer = 0; writer < writers; ++writer) {
      threads.at(writer) = std::jthread([&, writer] {
        for (int bucket = 0; bucket < saves_each; ++bucket) {
          const TuningKey own{"card " + std::to_string(writer), "relu", "f32", bucket};
          tuner.record(own, own.device, 1);
          tuner.save(path);
          tuner.load(path);
          hits += tuner.find(own) == own.device;
        }
      });
    }
  }
  CHECK(hits == writers * saves_each);
  CHECK(saved_entries() == tuner.entries());
}

TEST_SUITE_END();
