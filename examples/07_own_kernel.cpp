// epifuse inside a Kokkos kernel of your own: the activations are plain functions, and a team can normalise a
// row.
#include "support.hpp"

namespace ef = epifuse;
using example::Matrix;
using example::Space;
using example::Vector;

namespace {

/// Each cell's features: layernorm(gelu(its difference from the next cell)).
void features(const Space& space, const Matrix<float>& field, const Vector<float>& gamma,
              const Vector<float>& beta, const Matrix<float>& y) {
  using Teams = Kokkos::TeamPolicy<Space>;
  Kokkos::parallel_for(
      "features", Teams(space, y.extent_int(0), Kokkos::AUTO),
      KOKKOS_LAMBDA(const Teams::member_type& member) {
        const int cell = member.league_rank();
        const auto row = Kokkos::subview(y, cell, Kokkos::ALL());
        Kokkos::parallel_for(Kokkos::TeamVectorRange(member, y.extent_int(1)), [&](int j) {
          row(j) = ef::math::gelu_tanh(field(cell + 1, j) - field(cell, j));
        });
        member.team_barrier();
        ef::team::layernorm(member, row, gamma, beta, row);
      });
}

bool own_kernel(const Space& space) {
  constexpr std::size_t cells = 300;
  constexpr std::size_t width = 40;
  const Matrix<float> field("field", cells + 1, width);
  const Matrix<float> y("y", cells, width);
  const Vector<float> gamma("gamma", width);
  const Vector<float> beta("beta", width);
  example::fill_random(field, -2, 2);
  example::fill_random(gamma, -1, 1);
  example::fill_random(beta, -1, 1);

  features(space, field, gamma, beta, y);

  const auto host_field = example::on_host(field);
  const auto host_gamma = example::on_host(gamma);
  const auto host_beta = example::on_host(beta);
  return example::check("features", y, 4e-6, [&](auto cell, auto column) {
    const auto value = [&](auto j) { return example::gelu(host_field(cell + 1, j) - host_field(cell, j)); };
    double mean = 0;
    double variance = 0;
    for (std::size_t j = 0; j < width; ++j) mean += value(j) / width;
    for (std::size_t j = 0; j < width; ++j) variance += std::pow(value(j) - mean, 2) / width;
    return host_gamma(column) * (value(column) - mean) / std::sqrt(variance + 1e-5) + host_beta(column);
  });
}

}  // namespace

int main(int argc, char** argv) { return example::run_main(argc, argv, own_kernel); }
