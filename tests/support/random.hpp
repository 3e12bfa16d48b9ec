// Random draws that are the same with every standard library, so that a seed names one case everywhere.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

namespace epifuse::test {

class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) { state_ = bits(); }

  /// SplitMix64.
  std::uint64_t bits() {
    std::uint64_t x = state_ += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }

  /// Both ends are included.
  int between(int lowest, int highest) { return lowest + static_cast<int>(bits() % (highest - lowest + 1)); }
  double uniform(double lowest, double highest) {
    return lowest + (highest - lowest) * static_cast<double>(bits() >> 11) * 0x1p-53;
  }
  bool chance(double probability) { return uniform(0, 1) < probability; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[bits() % choices.size()];
  }

  std::vector<double> values(std::int64_t count, double lowest = -2, double highest = 2) {
    std::vector<double> drawn(count);
    for (double& value : drawn) value = uniform(lowest, highest);
    return drawn;
  }

 private:
  std::uint64_t state_;
};

}  // namespace epifuse::test
