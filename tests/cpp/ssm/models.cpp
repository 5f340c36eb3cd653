#include "ssm/models.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace gannet::test {

using ssm::Op;
using ssm::Value;
using ssm::Values;

namespace {

constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
constexpr Index kYears = 27;

// Region by region from 1984. inst/extdata/seal_notice.txt has their credit and licence.
constexpr std::array<double, 4 * kYears> kPups{
    1332,  1190,  1711,  2002,  1960,  1956,  2032,  2411,  2816,  2923,  2719,  3050,
    3117,  3076,  3087,  2787,  3223,  3032,  3096,  3386,  3385,  3427,  3470,  3118,
    3317,  kNone, 3108,  7594,  8165,  8455,  8777,  8689,  9275,  9801,  10617, 12215,
    11915, 12054, 12713, 13176, 11946, 12434, 11759, 13472, 12427, 11248, 12741, 12319,
    12397, 11719, 11342, 12279, 11887, 11831, 4741,  5199,  5796,  6389,  5948,  6773,
    6982,  8653,  9854,  11034, 11851, 12670, 14531, 14395, 16625, 15720, 16546, 18196,
    17952, 18652, 19123, 18126, 19332, 19184, 17813, 18548, 18582, 1325,  1711,  1834,
    1867,  1474,  1922,  2278,  2375,  2436,  2710,  2652,  2757,  2938,  3698,  3989,
    3380,  4303,  4134,  4520,  4870,  5015,  5232,  5484,  5771,  6501,  7360,  8119};

Vector seal_covariates() {
  Vector columns(3 * kPups.size());
  for (Index i = 0; i < 4 * kYears; ++i) {
    columns[i] = i % kYears == 0 ? kNone : kPups[i];
    columns[4 * kYears + i] = kPups[i - i % kYears];
    columns[8 * kYears + i] = i % kYears == 2008 - 1984 ? 1 : 0;
  }
  return columns;
}

}  // namespace

Value ModelWriter::leaf(Op op, Index which) {
  return graph_.shared({op, -1, -1, -1, static_cast<double>(which)});
}

Index ModelWriter::distribution(const char* family, const Values& arguments) {
  distributions_.push_back({&ssm::family_named(family), {}});
  for (const Value& value : arguments) distributions_.back().arguments.push_back(value.id);
  return size_of(distributions_) - 1;
}

Value ModelWriter::draw(const char* family, const Values& arguments) {
  return graph_.fresh(
      {Op::kDraw, -1, -1, -1, static_cast<double>(distribution(family, arguments))});
}

ssm::Observation ModelWriter::observe(Value datum, const char* family, const Values& arguments) {
  return {datum.id, number(0).id, number(1).id, distribution(family, arguments)};
}

ssm::Model ModelWriter::finish(ssm::Model model, const Values& initial, const Values& process,
                               Index parameters) {
  model.nodes = graph_.nodes();
  model.distributions = distributions_;
  for (const Value& value : initial) model.initial.push_back(value.id);
  for (const Value& value : process) model.process.push_back(value.id);
  model.parameters = parameters;
  if (!model.slots.empty()) return model;
  for (Index i = 0; i < model.blocks * parameters; ++i) model.slots.push_back(i % parameters);
  return model;
}

Vector seal_point() { return {0.46, 0.956, 0.9, 5.4, 150, 1.7, 3087, 11760, 17800, 15000}; }

ssm::Model seal_model() {
  ModelWriter w;
  const auto power = [](Value a, Value b) { return apply(Op::kPower, a, b); };
  const auto thin = [&](Value n, Value p) { return w.draw("binomial", {n, p}); };
  const Value best = w.parameter(0), adult = w.parameter(1), alpha = w.parameter(2);
  const Value excess = 0.5 * alpha * best * power(adult, w.number(5)) / (1 - adult) - 1;
  const auto recruitment = [&](Value pups) {
    return 0.5 * best / (1 + excess * power(pups / w.parameter(6), w.parameter(3)));
  };
  const Value first = w.covariate(1);
  const Value z = abs_of(w.draw("normal", {first, first / sqrt_of(w.parameter(4))}));
  Values initial{apply(Op::kRound, w.draw("uniform", {z / 1.3, 1.3 * z}))};
  initial.push_back(thin(initial[0], recruitment(first)));
  for (int age = 2; age <= 5; ++age) initial.push_back(thin(initial.back(), adult));
  initial.push_back(initial[0] + w.draw("negative binomial", {initial[0], (1 - alpha) / alpha}));
  initial.push_back(w.number(0));

  Values next(8);
  next[6] = thin(w.state(5) + w.state(6), adult);
  Value females = next[6];
  for (int age = 5; age >= 1; --age) {
    next[age] = thin(w.state(age - 1), age == 1 ? recruitment(w.state(0)) : adult);
    females = females + next[age];
  }
  next[0] = thin(next[6], alpha);
  next[7] = choose(w.covariate(2), w.parameter(5) * females, w.state(7));

  ssm::Model model;
  model.blocks = 4;
  model.times = kYears;
  model.accumulators = 1;
  model.covariates = seal_covariates();
  for (Index block = 0; block < 4; ++block) {
    model.slots.insert(model.slots.end(), {0, 1, 2, 3, 4, 5, 6 + block});
  }
  model.observations = {
      w.observe(w.covariate(0), "normal", {w.state(0), w.state(0) / sqrt_of(w.parameter(4))})};
  model.coupling = {
      w.observe(w.number(59167.84161), "gamma", {w.number(12.95541), w.number(2719.37889)})};
  model.coupling[0].shift = w.state(0).id;
  model.coupling[0].scale = w.number(-1).id;
  return w.finish(model, initial, next, 10);
}

Vector particle_values(ModelWriter& w, Values values, const Vector& point, Index count,
                       const Backend& backend) {
  ssm::Model model;
  model.accumulators = size_of(values);
  values.insert(values.begin(), w.number(0));
  Values states;
  for (Index i = 0; i < size_of(values); ++i) states.push_back(w.state(i));
  model = w.finish(model, values, states, size_of(point));
  const ssm::Plan plan = ssm::make_plan(model, false);
  const std::vector<Vector> points{point};
  ssm::Contexts contexts(model, plan.context_rows);
  contexts.assign(view_of(points), ssm::kLaneStep);
  ssm::Machine machine(backend.instruction_set);
  contexts.complete(plan, 0, machine);
  const ssm::SystemShape shape{5 * count + 3, 1, false};
  const auto system = backend.on_device ? ssm::make_device_particles(plan, shape)
                                        : ssm::make_cpu_particles(plan, shape, backend);
  Monitor monitor;
  system->run(contexts, 0, {DrawAddress{7}}, monitor);
  return system->pick(count);
}

std::vector<ssm::Estimate> repeat_filter(const ssm::Model& model, const Vector& point,
                                         const ssm::FilterSettings& settings,
                                         const Backend& backend, Index runs) {
  std::vector<ssm::StreamId> streams(runs);
  for (Index i = 0; i < runs; ++i) streams[i].iteration = static_cast<std::uint32_t>(i);
  Monitor monitor;
  return ssm::Filter(model, settings, backend)
      .run(std::vector<Vector>(runs, point), streams, monitor);
}

MeanEstimate mean_of(const std::vector<ssm::Estimate>& estimates, Index block) {
  Vector logs;
  for (const ssm::Estimate& one : estimates)
    logs.push_back(block < 0 ? one.value : one.blocks[block]);
  const double top = *std::max_element(logs.begin(), logs.end());
  const auto runs = static_cast<double>(logs.size());
  double mean = 0, square = 0, mean_log = 0, square_log = 0;
  for (const double value : logs) {
    mean += std::exp(value - top) / runs;
    square += std::exp(2 * (value - top)) / runs;
    mean_log += (value - top) / runs;
    square_log += (value - top) * (value - top) / runs;
  }
  return {top + std::log(mean), std::sqrt(std::max(square / (mean * mean) - 1, 0.0) / (runs - 1)),
          std::sqrt(square_log - mean_log * mean_log)};
}

}  // namespace gannet::test
