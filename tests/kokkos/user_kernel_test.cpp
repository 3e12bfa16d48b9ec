// What users call inside their own kernels, and tests whose data only a kernel can fill.
#include <cstdlib>

#include "kokkos/views.hpp"
#include "reference/philox.hpp"

namespace epifuse::test {
namespace {

using Range = Kokkos::RangePolicy<DefaultSpace, Kokkos::IndexType<std::int64_t>>;
using Teams = Kokkos::TeamPolicy<DefaultSpace>;

template <class Real>
struct ScalarForms {
  ViewOf<Real*> x, value, derivative, from_output;

  KOKKOS_FUNCTION void operator()(std::int64_t i) const {
    value(i) = math::gelu_erf(x(i));
    derivative(i) = math::swish_derivative(x(i), 1.5);
    from_output(i) = math::elu_derivative_from_output(x(i));
  }
};

template <class Real>
void check_scalar_forms(DataType type) {
  Scenario s = random_scenario(type, {500});
  const auto output = [&] { return view_of<Real*>(s, s.destination); };
  const Id x = s.source;
  const ScalarForms<Real> kernel{view_of<Real*>(s, x), output(), output(), output()};
  Kokkos::parallel_for(Range(0, 500), kernel);
  s.steps = {activation_step({Algorithm::gelu_erf})};
  check_tensors(s, {{s.destination, to_tensor(kernel.value)}});
  s.source = s.add(type, {500}, {1});
  s.steps = {{Kind::backward, x, Function{Algorithm::swish, 1.5}}};
  check_tensors(s, {{s.destination, to_tensor(kernel.derivative)}});
  s.steps = {{Kind::backward_from_output, x, Function{Algorithm::elu}}};
  check_tensors(s, {{s.destination, to_tensor(kernel.from_output)}});
}

TEST_CASE("the formulas are callable on scalars in a user's kernel") {
  check_scalar_forms<float>(f32);
  check_scalar_forms<double>(f64);
}

/// Normalises each row in place.
template <class T, class Real, class ViewLayout>
struct TeamNorm {
  ViewOf<T**, ViewLayout> x;
  ViewOf<T*> gamma, beta;
  ViewOf<Real*> variance;
  bool centred;

  KOKKOS_FUNCTION void operator()(const Teams::member_type& member) const {
    const auto row = Kokkos::subview(x, member.league_rank(), Kokkos::ALL());
    const Moments moments =
        centred ? team::layernorm(member, row, gamma, beta, row) : team::rmsnorm(member, row, gamma, row);
    // Every thread is owed the statistics, so the last one stores them.
    if (member.team_rank() == member.team_size() - 1)
      variance(member.league_rank()) = static_cast<Real>(moments.variance);
  }
};

template <class T, class Real, class ViewLayout>
void check_team_norms(DataType type, double centre) {
  constexpr int rows = 5;
  for (const Kind kind : {Kind::layernorm, Kind::rmsnorm}) {
    for (const std::int64_t width : {1, 7, 64, 1031}) {
      for (const int lanes : {1, 8}) {
        Scenario s = norm_scenario(kind, type, rows, width);
        s.source = add_random(s, type, s.shape(), centre - 1, centre + 1);
        Step& step = s.steps[0];
        std::swap(step.variance, step.inv_std);
        const bool centred = kind == Kind::layernorm;
        const TeamNorm<T, Real, ViewLayout> kernel{
            view_of<T**, ViewLayout>(s, s.source), view_of<T*>(s, step.gamma),
            centred ? view_of<T*>(s, step.beta) : ViewOf<T*>(), view_of<Real*>(s, step.variance), centred};
        Kokkos::parallel_for(Teams(rows, Kokkos::AUTO, lanes), kernel);
        INFO(lanes, " vector lanes");
        check_tensors(s, {{s.destination, to_tensor(kernel.x)}, {step.variance, to_tensor(kernel.variance)}});
      }
    }
  }
}

TEST_CASE("a team normalises a row in a user's kernel") {
  check_team_norms<float, float, Kokkos::LayoutRight>(f32, 1000);
  check_team_norms<double, double, Kokkos::LayoutLeft>(f64, 0);
  check_team_norms<Half, float, Kokkos::LayoutRight>(f16, 3);
}

TEST_CASE("the merged statistics of a row's parts normalise the whole row") {
  constexpr int rows = 9;
  const Values widths = {40, 0, 1, 59};
  Scenario s = make_scenario(f32, {rows, 100}, Random(1).values(rows * 100, 999, 1001), {{Kind::layernorm}});
  const auto x = view_of<float**>(s, s.source);
  const ViewOf<double**> means(uninitialized(), widths.size(), rows);
  const ViewOf<double**> variances(uninitialized(), widths.size(), rows);
  const DefaultSpace space;
  int first = 0;
  for (int part = 0; part < std::ssize(widths); ++part) {
    const int last = first + static_cast<int>(widths[part]);
    const auto of_part = [&](const auto& all) { return to_tensor(Kokkos::subview(all, part, Kokkos::ALL)); };
    const Tensor columns = to_tensor(Kokkos::subview(x, Kokkos::ALL, std::pair(first, last)));
    run(space, columns | row_statistics({}, mean(of_part(means)), variance(of_part(variances))), none);
    first = last;
  }
  Scenario parts;
  const auto counts = view_of<std::int32_t*>(parts, parts.add(s32, {4}, widths));
  const ViewOf<double*> whole_mean(uninitialized(), rows);
  const ViewOf<double*> whole_variance(uninitialized(), rows);
  merge_statistics(space, counts, means, variances, whole_mean, whole_variance);
  run(space, to_tensor(x) | normalize(none, none, {}, mean(whole_mean), variance(whole_variance)), x);
  s.steps[0].mean = s.add(f64, {rows});
  s.steps[0].variance = s.add(f64, {rows});
  check_tensors(s, {{s.destination, to_tensor(x)},
                    {s.steps[0].mean, to_tensor(whole_mean)},
                    {s.steps[0].variance, to_tensor(whole_variance)}});

  const ViewOf<double*> longer(uninitialized(), rows + 1);
  CHECK_THROWS_WITH_AS(merge_statistics(space, counts, means, variances, whole_mean, longer),
                       doctest::Contains("merge_statistics: variance has shape [10]"), Error);
}

KOKKOS_INLINE_FUNCTION float alternating(std::int64_t i, float magnitude) {
  return i % 2 == 0 ? magnitude : -magnitude;
}

void fill_alternating(const ViewOf<Half**>& x, float magnitude) {
  Kokkos::parallel_for(
      Range(0, static_cast<std::int64_t>(x.size())),
      KOKKOS_LAMBDA(std::int64_t i) { x.data()[i] = Half(alternating(i, magnitude)); });
}

std::int64_t count_not_alternating(const ViewOf<Half**>& x, float magnitude) {
  std::int64_t total = 0;
  Kokkos::parallel_reduce(
      Range(0, static_cast<std::int64_t>(x.size())),
      KOKKOS_LAMBDA(std::int64_t i, std::int64_t& count) {
        count += x.data()[i] == alternating(i, magnitude) ? 0 : 1;
      },
      total);
  return total;
}

TEST_CASE("tensors past 2^32 elements, which need 9 GB and EPIFUSE_TEST_LARGE=1" *
          doctest::skip(std::getenv("EPIFUSE_TEST_LARGE") == nullptr)) {
  constexpr std::int64_t rows = (1 << 20) + 1;
  constexpr std::int64_t width = 4096;
  const ViewOf<Half**> x(uninitialized(), rows, width);
  const DefaultSpace space;
  for_each_path([&](const Options& options) {
    fill_alternating(x, 3);
    layernorm(space, x, none, none, x, {}, options);
    CHECK(count_not_alternating(x, 1) == 0);
    activate(space, linear(4), x, x, options);
    CHECK(count_not_alternating(x, 4) == 0);

    // An odd number of rows makes each row of the column-major reading alternate too.
    const Tensor columns = Tensor::column_major(x.data(), f16, {rows, width});
    rmsnorm(space, columns, none, columns, {}, options);
    CHECK(count_not_alternating(x, 1) == 0);

    // As a factor, 64 wide: each row is summed with signs that alternate as its own do.
    const std::int64_t short_rows = rows * width / 64;
    const ViewOf<Half**> signs(uninitialized(), 32, 2);
    const ViewOf<Half**> sums(uninitialized(), short_rows / 2, 2);
    fill_alternating(signs, 1);
    const Tensor column{signs.data(), f16, {64, 1}, {1, 1}};
    gemm(space, Tensor::row_major(x.data(), f16, {short_rows, 64}), column, none,
         Tensor::row_major(sums.data(), f16, {short_rows, 1}), options);
    // As a product: every element of x is written again, from a column of those sums and a row of signs.
    fill_alternating(x, 3);
    gemm(space, Tensor::row_major(sums.data(), f16, {short_rows, 1}), transpose(column), linear(1.0 / 64),
         Tensor::row_major(x.data(), f16, {short_rows, 64}), options);
    CHECK(count_not_alternating(x, 1) == 0);

    run(space, to_tensor(x) | dropout(0.5F, 1, 2), x, options);
    // The last row starts at index 2^32.
    Values wanted;
    for (std::int64_t i = (rows - 2) * width; i < rows * width; ++i) {
      const bool kept = reference::dropout_keeps(DropoutVariant::offset64, 0.5F, 1, 2, i);
      wanted.push_back(kept ? alternating(i, 2) : 0);
    }
    CHECK((read(to_tensor(Kokkos::subview(x, std::pair(rows - 2, rows), Kokkos::ALL))) == wanted));
  });
}

}  // namespace
}  // namespace epifuse::test
