// epifuse_conformance FILE.json...: runs each case of the files on every target, in both layouts.
#include <fstream>
#include <iostream>
#include <limits>
#include <stdexcept>

#include <nlohmann/json.hpp>

#include <epifuse/ops/stages.hpp>

#include "support/verify.hpp"

namespace epifuse::test {
namespace {

using Json = nlohmann::json;

bool has(const Json& object, const std::string& key) {
  return object.contains(key) && !object.at(key).is_null();
}

/// Values that are not finite are written as "inf", "-inf" and "nan".
double number(const Json& value) {
  return value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>();
}

double real(const Json& object, const char* key, double otherwise) {
  return has(object, key) ? static_cast<float>(number(object.at(key))) : otherwise;
}

/// The value, among the first `count` of its enumeration, that has this name.
template <class Enumeration>
Enumeration named(const std::string& wanted, int count) {
  for (int i = 0; i < count; ++i) {
    if (wanted == name(static_cast<Enumeration>(i))) return static_cast<Enumeration>(i);
  }
  throw std::runtime_error("unknown name " + wanted);
}

Function function_of(const Json& entry) {
  return {named<Algorithm>(entry.at("alg"), algorithm_count), real(entry, "alpha", 0),
          real(entry, "beta", 0)};
}

Array array_of(const Json& tensor) {
  const auto extents = tensor.at("shape").get<std::vector<std::int64_t>>();
  Array array{named<DataType>(tensor.at("dtype"), static_cast<int>(DataType::s64)), Shape(extents), {}, {}};
  for (const Json& value : tensor.at("data")) {
    array.values.push_back(array.type == DataType::s32 ? number(value) : static_cast<float>(number(value)));
  }
  if (static_cast<std::int64_t>(array.values.size()) != array.shape.size()) {
    throw std::runtime_error("a tensor's data do not fill its shape " + to_string(array.shape));
  }
  return array;
}

/// One case, as a scenario and the ranges that its outputs must lie in.
class Translation {
 public:
  explicit Translation(const Json& entry)
      : entry_(entry), parameters_(entry.at("params")), op_(parameters_.at("op")) {
    if (op_ == "eltwise_forward" || op_ == "fast_gelu" || op_ == "bias_gelu") {
      activation();
    } else if (op_ == "eltwise_backward") {
      const bool from_output = has(parameters_, "use_dst") && parameters_.at("use_dst").get<bool>();
      ends("diff_dst", "diff_src");
      add({.kind = from_output ? Kind::backward_from_output : Kind::backward,
           .tensor = input(from_output ? "dst" : "src"),
           .function = function_of(parameters_)});
    } else if (op_ == "epilogue" || op_ == "matmul") {
      epilogue();
    } else if (op_ == "gemm_layernorm" || op_ == "gemm_reduce") {
      layer();
    } else if (op_ == "dropout" || op_ == "dropout_mask") {
      ends("src", "dst");
      if (has(parameters_, "count"))
        scenario.source = scenario.add(DataType::f32, {parameters_.at("count").get<std::int64_t>()});
      dropout(parameters_);
    } else if (op_.ends_with("layernorm") || op_.ends_with("rmsnorm") || op_ == "normalize") {
      norm();
    } else if (op_.ends_with("norm_backward")) {
      norm_backward();
    } else {
      throw std::runtime_error("unknown op " + op_);
    }
    if (expectation.size() != entry.at("outputs").size())
      throw std::runtime_error("an output has an unknown name");
  }

  Scenario scenario;
  reference::Expectation expectation;

 private:
  bool has_input(const std::string& name) const {
    return has(entry_, "inputs") && has(entry_.at("inputs"), name);
  }
  Array given(const std::string& name) const { return array_of(entry_.at("inputs").at(name)); }
  double scalar(const char* name, double otherwise) const {
    return has_input(name) ? given(name).values.at(0) : otherwise;
  }
  void add(const Step& step) { scenario.steps.push_back(step); }

  Id input(const std::string& name) {
    if (!has_input(name)) return absent;
    const Array array = given(name);
    return scenario.add(array.type, array.shape, array.values);
  }

  Id output(const std::string& name, const Values& before = {unwritten}) {
    if (!has(entry_.at("outputs"), name)) return absent;
    const Array array = array_of(entry_.at("outputs").at(name));
    const Json& tolerance = entry_.at("tolerance").at(name);
    const Id id = scenario.add(array.type, array.shape, before);
    expectation[id] = within(array.values, real(tolerance, "atol", 0), real(tolerance, "rtol", 0));
    return id;
  }

  void ends(const char* source, const char* destination) {
    scenario.source = input(source);
    scenario.destination =
        has_input("dst_before") ? output(destination, given("dst_before").values) : output(destination);
  }

  void activation() {
    ends("src", "dst");
    add({Kind::bias, input("bias")});
    const Function gelu{op_ == "fast_gelu" ? Algorithm::gelu_tanh : Algorithm::gelu_erf};
    add(activation_step(op_ == "eltwise_forward" ? function_of(parameters_) : gelu));
    post_ops();
  }

  void post_ops() {
    if (!has(parameters_, "post_ops")) return;
    for (const Json& post : parameters_.at("post_ops")) {
      const std::string kind = post.at("kind");
      if (kind == "sum") {
        add({.kind = Kind::sum, .scale = real(post, "scale", 1), .zero_point = real(post, "zero_point", 0)});
      } else if (kind == "eltwise") {
        add(activation_step(function_of(post)));
      } else if (has(post, "condition")) {
        add({.kind = Kind::select,
             .tensor = input(post.at("operand")),
             .condition = input(post.at("condition"))});
      } else {
        const std::string op = kind == "binary" ? post.at("alg").get<std::string>() : kind;
        add(binary_step(named<BinaryOp>(op, static_cast<int>(BinaryOp::prelu) + 1),
                        input(post.at("operand"))));
      }
    }
  }

  void dropout(const Json& settings) {
    const auto integer = [&](const char* key) {
      return has(settings, key) ? settings.at(key).get<std::int64_t>() : 0;
    };
    const auto variant =
        settings.at("variant") == "index32" ? DropoutVariant::index32 : DropoutVariant::offset64;
    add({.kind = Kind::dropout,
         .tensor = output("mask"),
         .p = static_cast<float>(real(settings, "p", 0)),
         .seed = integer("seed"),
         .offset = integer("offset"),
         .dropout = {variant, integer("first_index")}});
  }

  void epilogue() {
    ends(op_ == "matmul" ? "src" : "acc", "dst");
    scenario.factor = input("weights");
    if (has_input("weight_scale")) {
      add({.kind = Kind::scale, .tensor = input("weight_scale"), .scale = scalar("src_scale", 1)});
    } else if (has_input("src_scale")) {
      add({.kind = Kind::binary, .op = BinaryOp::mul, .scale = scalar("src_scale", 1)});
    }
    add({Kind::bias, input("bias")});
    post_ops();
    if (has(parameters_, "dynamic_scale")) {
      add({Kind::quantize_mx, output("dst_scales")});
    } else if (has_input("dst_scale") || has_input("dst_zero_point")) {
      add({.kind = Kind::quantize,
           .scale = scalar("dst_scale", 1),
           .zero_point = scalar("dst_zero_point", 0)});
    }
    if (has(parameters_, "dropout")) dropout(parameters_.at("dropout"));
  }

  /// What the forward and backward passes have in common.
  Step norm_step(Kind kind) {
    return {
        .kind = kind,
        .gamma = input("gamma"),
        .beta = input("beta"),
        .mean = input("mean"),
        .variance = input("variance"),
        .mean_square = input("mean_square"),
        .epsilon = real(parameters_, "epsilon", op_ == "normalize" ? 1e-4 : 1e-5),
        .axis = static_cast<int>(real(parameters_, "axis", -1)),
        .global_statistics = has(parameters_, "global_stats") && parameters_.at("global_stats").get<bool>()};
  }

  std::optional<Function> optional_function(const char* key) const {
    return has(parameters_, key) ? std::optional(function_of(parameters_.at(key))) : std::nullopt;
  }

  void layer() {
    ends("a", "dst");
    scenario.factor = input("b");
    add({Kind::bias, input("bias")});
    if (const auto function = optional_function("activation")) add(activation_step(*function));
    if (has_input("add")) add({Kind::binary, input("add"), optional_function("add_activation")});
    if (op_ == "gemm_reduce") {
      add({.kind = Kind::row_statistics, .mean = output("mean"), .mean_square = output("mean_square")});
    } else {
      add(norm_step(Kind::layernorm));
    }
    if (const auto function = optional_function("output_activation")) add(activation_step(*function));
  }

  void norm() {
    ends("src", "dst");
    if (has_input("skip")) add(binary_step(BinaryOp::add, input("skip")));
    add({Kind::bias, input("bias")});
    add({Kind::store, output("sum")});
    Step step = norm_step(op_.ends_with("rmsnorm") ? Kind::rmsnorm : Kind::layernorm);
    if (step.global_statistics || op_ == "normalize") {
      step.kind = Kind::normalize;
    } else {
      step.mean = output("mean");
      step.variance = output("variance");
      step.inv_std = output("inv_std");
    }
    add(step);
  }

  void norm_backward() {
    ends("diff_dst", "diff_src");
    Step step = norm_step(op_ == "rmsnorm_backward" ? Kind::rmsnorm_backward : Kind::layernorm_backward);
    step.tensor = input("src");
    step.dgamma = output("diff_gamma");
    step.dbeta = output("diff_beta");
    add(step);
  }

  const Json& entry_;
  const Json& parameters_;
  std::string op_;
};

std::string run_case(const Json& entry) {
  Translation translation(entry);
  if (translation.scenario.source == absent) throw std::runtime_error("the case has no source");
  for (const Layout& layout : {row_major, column_major}) {
    translation.scenario.lay_out(layout);
    std::string report = failures(Trial(translation.scenario), translation.expectation);
    if (!report.empty()) return report;
  }
  return {};
}

struct Tally {
  int passed = 0;
  int failed = 0;

  void fail(const std::string& what, const std::string& report) {
    std::cout << "FAILED " << what << ": " << report << '\n' << std::flush;
    ++failed;
  }
};

void run_file(const std::string& path, Tally& tally) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot open the file");
  const Json cases = Json::parse(file);
  if (!cases.is_array()) throw std::runtime_error("the file is not an array of cases");
  for (const Json& entry : cases) {
    std::string report;
    try {
      report = run_case(entry);
    } catch (const std::exception& error) {
      report = error.what();
    }
    if (report.empty()) {
      ++tally.passed;
    } else {
      tally.fail(path + ", " + entry.value("name", "a case with no name"), report);
    }
  }
}

}  // namespace
}  // namespace epifuse::test

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: epifuse_conformance FILE.json...\n";
    return 2;
  }
  const epifuse::test::Runtime runtime;
  epifuse::test::Tally tally;
  for (int i = 1; i < argc; ++i) {
    try {
      epifuse::test::run_file(argv[i], tally);
    } catch (const std::exception& error) {
      tally.fail(argv[i], error.what());
    }
  }
  std::cout << tally.passed << " passed, " << tally.failed << " failed\n";
  return tally.failed == 0 ? 0 : 1;
}
