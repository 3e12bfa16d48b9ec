#include <epifuse/core/tuning_file.hpp>

#include <epifuse/core/error.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <limits>
#include <stdexcept>
#include <string_view>
#include <system_error>
#include <utility>

namespace epifuse::detail {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::string_view format_name = "epifuse-tuning";
constexpr int format_version = 1;
constexpr std::size_t max_file_bytes = std::size_t{16} << 20;
constexpr int max_depth = 8;
constexpr std::string_view blanks = " \t\r\n";

// Why a file cannot be used. It never leaves this source file.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// ASCII only, so that the application's locale cannot change a key.
void make_canonical(std::string& name) {
  std::size_t length = 0;
  for (const char letter : name) {
    if (letter > ' ' || blanks.find(letter) == std::string_view::npos) {
      name[length++] = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    } else if (length > 0 && name[length - 1] != ' ') {
      name[length++] = ' ';
    }
  }
  name.resize(length > 0 && name[length - 1] == ' ' ? length - 1 : length);
}

std::string read_text(const fs::path& path) {
  if (!fs::is_regular_file(path)) throw Refusal("it is not a regular file");
  // Sized through the open stream: another process may replace the file at any moment.
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) throw std::system_error(errno, std::generic_category());
  const std::streamsize size = file.tellg();
  if (std::cmp_greater(size, max_file_bytes)) throw Refusal("it is larger than 16 MB");
  std::string text(static_cast<std::size_t>(std::max<std::streamsize>(size, 0)), '\0');
  if (!file.seekg(0).read(text.data(), size)) throw Refusal("it cannot be read to its end");
  return text;
}

json parse(const std::string& text) {
  if (text.find_first_not_of(blanks) == std::string::npos) throw Refusal("it is empty");
  // The depth is checked in a pass that keeps nothing: with a callback that keeps values, the parser
  // takes time quadratic in the length of an array.
  const auto check_depth = [](int depth, json::parse_event_t, json&) {
    if (depth > max_depth)
      throw Refusal("it is nested more than " + std::to_string(max_depth) + " levels deep");
    return false;
  };
  try {
    [[maybe_unused]] const json nothing = json::parse(text, check_depth);
    return json::parse(text);
  } catch (const json::exception& error) {
    // The parser's message opens with its own code, and may quote a token of any length.
    const std::string_view detail = error.what();
    throw Refusal("it is cut short or is not JSON (" + std::string(detail.substr(detail.find(' ') + 1, 200)) +
                  ")");
  }
}

// "Format Version" and "format-version" both name the field format_version.
const json* find_field(const json& object, std::string_view name) {
  if (!object.is_object()) return nullptr;
  for (auto field = object.begin(); field != object.end(); ++field) {
    std::string key = field.key();
    make_canonical(key);
    std::replace_if(key.begin(), key.end(), [](char letter) { return letter == ' ' || letter == '-'; }, '_');
    if (key == name) return &*field;
  }
  return nullptr;
}

const json& field(const json& object, std::string_view name, bool (*is_right)(const json&),
                  const char* kind) {
  const json* value = find_field(object, name);
  if (value == nullptr) throw Refusal('"' + std::string(name) + "\" is missing");
  if (!is_right(*value)) throw Refusal('"' + std::string(name) + "\" must be " + kind);
  return *value;
}

std::string text_field(const json& object, const std::string& name) {
  return field(
             object, name, [](const json& value) { return value.is_string(); }, "a string")
      .get<std::string>();
}

double number_field(const json& object, const std::string& name) {
  return field(object, name, [](const json& value) { return value.is_number(); }, "a number").get<double>();
}

int integer_field(const json& object, const std::string& name) {
  const double value = number_field(object, name);
  if (value != std::floor(value) || std::abs(value) > std::numeric_limits<int>::max()) {
    throw Refusal('"' + name + "\" must be a small whole number");
  }
  return static_cast<int>(value);
}

void check_format(const json& document) {
  const json* format = find_field(document, "format");
  std::string name = format != nullptr && format->is_string() ? format->get<std::string>() : "";
  make_canonical(name);
  if (name != format_name) {
    throw Refusal(R"(it is not an epifuse tuning file (no "format": ")" + std::string(format_name) + "\")");
  }
  const int found = integer_field(document, "format_version");
  if (found != format_version) {
    throw Refusal("it has format version " + std::to_string(found) + ", and this epifuse reads version " +
                  std::to_string(format_version));
  }
}

TuningEntry decode_entry(const json& object) {
  TuningEntry entry;
  entry.library_version = text_field(object, "library_version");
  entry.key.device = text_field(object, "device");
  entry.key.op = text_field(object, "op");
  entry.key.type = text_field(object, "type");
  entry.key.bucket = integer_field(object, "bucket");
  entry.configuration = text_field(object, "configuration");
  entry.microseconds = number_field(object, "microseconds");
  entry = canonical(std::move(entry));
  if (const auto fault = fault_in(entry)) throw Refusal(*fault);
  return entry;
}

std::vector<TuningEntry> decode(const json& document) {
  check_format(document);
  const json& objects =
      field(document, "entries", [](const json& value) { return value.is_array(); }, "an array");
  std::vector<TuningEntry> entries;
  for (const json& object : objects) {
    try {
      entries.push_back(decode_entry(object));
    } catch (const Refusal& refusal) {
      throw Refusal("in entry " + std::to_string(entries.size() + 1) + ", " + refusal.what());
    }
  }
  return entries;
}

TuningFile refused(const fs::path& path, const std::string& cause) {
  return {LoadResult::Status::refused, {}, "tuning file '" + path.string() + "' cannot be used: " + cause};
}

}  // namespace

TuningKey canonical(TuningKey key) {
  for (std::string* name : {&key.device, &key.op, &key.type}) make_canonical(*name);
  return key;
}

TuningEntry canonical(TuningEntry entry) {
  entry.key = canonical(std::move(entry.key));
  make_canonical(entry.library_version);
  make_canonical(entry.configuration);
  return entry;
}

std::optional<std::string> fault_in(const TuningEntry& entry) {
  if (entry.library_version.empty()) return "\"library_version\" is blank";
  if (entry.key.device.empty()) return "\"device\" is blank";
  if (entry.key.op.empty()) return "\"op\" is blank";
  if (entry.key.type.empty()) return "\"type\" is blank";
  if (entry.configuration.empty()) return "\"configuration\" is blank";
  if (entry.key.bucket < 0 || entry.key.bucket > 63) {
    return "\"bucket\" is " + std::to_string(entry.key.bucket) + ", outside 0 to 63";
  }
  if (!std::isfinite(entry.microseconds) || entry.microseconds < 0) {
    return "\"microseconds\" is negative or not finite";
  }
  return std::nullopt;
}

TuningFile read_tuning_file(const fs::path& path) {
  try {
    if (!fs::exists(path)) return {};
    return {LoadResult::Status::loaded, decode(parse(read_text(path))), {}};
  } catch (const Refusal& refusal) {
    return refused(path, refusal.what());
  } catch (const std::system_error& error) {
    return refused(path, error.code().message());
  }
}

std::string tuning_file_text(const std::vector<TuningEntry>& entries) {
  using nlohmann::ordered_json;
  ordered_json objects = ordered_json::array();
  for (const TuningEntry& entry : entries) {
    objects.push_back({{"library_version", entry.library_version},
                       {"device", entry.key.device},
                       {"op", entry.key.op},
                       {"type", entry.key.type},
                       {"bucket", entry.key.bucket},
                       {"configuration", entry.configuration},
                       {"microseconds", entry.microseconds}});
  }
  const ordered_json document = {
      {"format", format_name}, {"format_version", format_version}, {"entries", std::move(objects)}};
  std::string text = document.dump(2, ' ', false, json::error_handler_t::replace) + '\n';
  if (text.size() > max_file_bytes) {
    throw Error("Tuner::save: " + std::to_string(entries.size()) +
                " entries do not fit a tuning file's 16 MB");
  }
  return text;
}

}  // namespace epifuse::detail
