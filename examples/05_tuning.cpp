// Tuning once and reusing the result. It is optional, changes no bit of a result, and serves only GPUs.
#include <filesystem>

#include "support.hpp"

namespace ef = epifuse;
using example::Matrix;
using example::Space;
using example::Vector;

namespace {

bool tuning(const Space& space) {
  const Matrix<float> x("x", 4096, 768);
  const Matrix<float> untuned("untuned", 4096, 768);
  const Matrix<float> tuned("tuned", 4096, 768);
  const Vector<float> bias("bias", 768);
  example::fill_random(x, -4, 4);
  example::fill_random(bias, -1, 1);
  ef::fast_gelu(space, x, bias, untuned);

  // The file is missing on the first run, so the call times its candidates. Later runs look it up.
  const std::filesystem::path file = "epifuse_tuning.json";
  ef::Tuner tuner;
  std::printf("loaded %zu entries from %s\n", tuner.load(file).entries, file.c_str());
  ef::fast_gelu(space, x, bias, tuned, {.tuner = &tuner});
  tuner.save(file);
  for (const ef::TuningEntry& entry : tuner.entries()) {
    std::printf("%s in %s on %s: %s, %.1f us\n", entry.key.op.c_str(), entry.key.type.c_str(),
                entry.key.device.c_str(), entry.configuration.c_str(), entry.microseconds);
  }

  ef::Tuner next_run;
  const bool kept =
      next_run.load(file).status == ef::LoadResult::Status::loaded && next_run.size() == tuner.size();
  std::printf("saved %zu entries (%s)\n", next_run.size(), kept ? "ok" : "WRONG");
  return example::check("tuned against untuned", tuned, 0, example::on_host(untuned)) && kept;
}

}  // namespace

int main(int argc, char** argv) { return example::run_main(argc, argv, tuning); }
