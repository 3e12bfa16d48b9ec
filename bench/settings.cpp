#include "settings.hpp"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <map>

namespace epifuse::bench {
namespace {

using Words = std::vector<std::string>;

[[noreturn]] void refuse(const std::string& what, const std::string& value, const std::string& expected) {
  throw std::invalid_argument("bad " + what + " '" + value + "': expected " + expected);
}

Words split(const std::string& text, char separator) {
  Words words(1);
  for (const char letter : text) {
    if (letter == separator) {
      words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  return words;
}

template <class T>
T choose(const std::string& what, const std::string& value,
         std::initializer_list<std::pair<const char*, T>> choices) {
  std::string names;
  for (const auto& [word, choice] : choices) {
    if (value == word) return choice;
    if (!names.empty()) names += " | ";
    names += word;
  }
  refuse(what, value, names);
}

/// Negative if the text is not a whole number.
std::int64_t to_number(const std::string& text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? number : -1;
}

std::int64_t parse_count(const std::string& what, const std::string& value) {
  const std::int64_t number = to_number(value);
  if (number < 0 || number > 1 << 20) refuse(what, value, "a number from 0 to 1048576");
  return number;
}

Shape parse_shape(const std::string& value) {
  const Words words = split(value, 'x');
  Shape shape;
  for (const std::string& word : words) {
    const std::int64_t extent = to_number(word);
    if (extent < 1 || words.size() < 2 || words.size() > 3) {
      refuse("shape", value, "MxN or MxNxK with positive extents, as in 32768x768");
    }
    if (extent > (std::int64_t{1} << 38) / shape.size()) refuse("shape", value, "at most 2^38 elements");
    shape[shape.rank++] = extent;
  }
  return shape;
}

/// The values of the flags that span a cross product. An empty list stands for the default.
struct Product {
  Words operations, shapes, types, layouts, pads, misalignments;

  [[nodiscard]] std::vector<Case> cases() const {
    std::vector<Case> list;
    for (const std::string& word : operations) {
      const auto found = find_operations(word);
      if (found.empty()) refuse("op", word, "an op or a group that --help lists");
      for (const Operation* operation : found) list.emplace_back().operation = operation;
    }
    vary(list, shapes, &Case::shape, parse_shape);
    vary(list, types, &Case::type, [](const std::string& word) {
      using enum DataType;
      return choose<DataType>(
          "dtype", word,
          {{"f32", f32}, {"f64", f64}, {"f16", f16}, {"bf16", bf16}, {"s32", s32}, {"s8", s8}});
    });
    vary(list, layouts, &Case::layout, [](const std::string& word) {
      return choose<Layout>("layout", word, {{"right", Layout::right}, {"left", Layout::left}});
    });
    vary(list, pads, &Case::pad, [](const std::string& word) { return parse_count("pad", word); });
    vary(list, misalignments, &Case::misalign,
         [](const std::string& word) { return parse_count("misalign", word); });
    return list;
  }

  template <class T, class Parse>
  static void vary(std::vector<Case>& list, const Words& words, T Case::* field, const Parse& parse) {
    if (words.empty()) return;
    std::vector<Case> varied;
    for (const Case& problem : list) {
      for (const std::string& word : words) varied.emplace_back(problem).*field = parse(word);
    }
    list = std::move(varied);
  }
};

/// The fields that a --case leaves out come from the other flags.
Product parse_case(const std::string& value, Product product) {
  const Words fields = split(value, ':');
  const std::array lists = {&product.operations, &product.shapes, &product.types,
                            &product.layouts,    &product.pads,   &product.misalignments};
  if (fields.size() > lists.size() || fields[0].empty())
    refuse("case", value, "op:shape:dtype:layout[:pad[:misalign]]");
  for (std::size_t index = 0; index < fields.size(); ++index) {
    if (!fields[index].empty()) *lists[index] = split(fields[index], ',');
  }
  return product;
}

}  // namespace

Settings parse_settings(int argc, char** argv) {
  Settings settings;
  Product product;
  Words cases;
  const std::map<std::string, bool*> switches = {{"--quick", &settings.quick},
                                                 {"--table", &settings.table},
                                                 {"--records", &settings.records},
                                                 {"--sweep", &settings.sweep}};
  const std::map<std::string, Words*> lists = {{"--op", &product.operations},
                                               {"--shape", &product.shapes},
                                               {"--dtype", &product.types},
                                               {"--layout", &product.layouts},
                                               {"--pad", &product.pads},
                                               {"--misalign", &product.misalignments},
                                               {"--variants", &settings.variant_names}};
  for (int index = 1; index < argc; ++index) {
    const std::string argument = argv[index];
    const std::string flag = argument.substr(0, argument.find('='));
    const auto value = [&]() -> std::string {
      if (flag != argument) return argument.substr(flag.size() + 1);
      if (++index == argc) throw std::invalid_argument(flag + " needs a value");
      return argv[index];
    };
    if (switches.contains(argument)) {
      *switches.at(argument) = true;
    } else if (lists.contains(flag)) {
      for (const std::string& word : split(value(), ',')) lists.at(flag)->push_back(word);
    } else if (flag == "--case") {
      cases.push_back(value());
    } else if (flag == "--space") {
      settings.space = choose<Memory>("space", value(), {{"host", Memory::host}, {"device", Memory::device}});
    } else if (flag == "--cache") {
      settings.cold = choose<bool>("cache", value(), {{"hot", false}, {"cold", true}});
    } else if (flag == "--resume") {
      settings.resume = static_cast<std::size_t>(parse_count("resume", value()));
    } else {
      refuse("flag", argument, "one that --help lists");
    }
  }
  if (product.operations.empty() && cases.empty()) {
    product.operations = {
        "bias_gelu",          "bias_gelu_dropout",          "mish",      "postops", "layernorm",
        "layernorm_backward", "bias_dropout_add_layernorm", "small_call"};
  }
  settings.cases = product.cases();
  for (const std::string& text : cases) {
    for (const Case& problem : parse_case(text, product).cases()) settings.cases.push_back(problem);
  }
  return settings;
}

void complete(Settings& settings, Memory memory) {
  const bool on_host = memory == Memory::host;
  for (Case& problem : settings.cases) {
    const std::int64_t rows = on_host ? 4096 : 32768;
    if (problem.shape.rank == 0)
      problem.shape = problem.operation->is_small_call() ? Shape{1, 64} : Shape{rows, 768};
    if (problem.operation->is_product()) {
      problem.depth = problem.shape[problem.shape.rank - 1];
      problem.shape = {problem.shape[0], problem.shape[1]};
    }
  }
  if (settings.variant_names.empty())
    settings.variant_names = settings.sweep ? Words{"default"} : Words{"default", "kokkos", "peers"};
  for (const std::string& word : settings.variant_names) {
    for (const Variant variant : find_variants(word, memory)) settings.variants.push_back(variant);
  }
}

void print_usage() {
  std::puts(R"(usage: epifuse_bench [flags]

Lists are separated by commas, and the cases are their cross product.
  --op LIST          ops or groups, below (default: a short suite)
  --shape LIST       MxN or MxNxK; a row is the last axis. A product is M x K times K x N, and K defaults to N
                     (default: 4096x768, or 32768x768 on a GPU)
  --dtype LIST       f32 | f64 | f16 | bf16; s32 for postops; s8 for gemm_quantized (default: f32)
  --layout LIST      right | left (default: right)
  --pad LIST         elements added to the leading dimension (default: 0)
  --misalign LIST    elements added to every address (default: 0)
  --case OP:SHAPE:DTYPE:LAYOUT[:PAD[:MISALIGN]]
                     more cases; may be repeated, and each field may be a list
  --variants LIST    default | kokkos | interpreted | unfused; pipe | named | chain | c | fortran, or all those
                     as interfaces; onednn | cublaslt | cudnn | split, or those that this build has as peers
                     (default: default,kokkos,peers)
  --sweep            also each candidate configuration, and the tuned choice
  --space WHERE      host | device (default: the backend's own)
  --cache STATE      cold rotates over buffers, hot reuses one set (default: cold)
  --quick            a few milliseconds of timing a case
  --table            one short line a case
  --records          one JSON object a line, as bench/run.py reads them
  --resume N         pass over the first N benchmarks

Groups and their ops (`all` is every op):)");
  std::map<std::string, std::string> groups;
  for (const Operation& operation : all_operations())
    groups[operation.group].append(" ").append(operation.name);
  for (const auto& [group, members] : groups) std::printf("  %s:%s\n", group.c_str(), members.c_str());
  std::puts(R"(
Google Benchmark's flags apply too, among them --benchmark_filter=REGEX, --benchmark_repetitions=N,
--benchmark_format=json and --benchmark_out=FILE.)");
}

}  // namespace epifuse::bench
