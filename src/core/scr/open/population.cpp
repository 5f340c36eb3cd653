#include "scr/open/population.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "compute/require.hpp"
#include "compute/special.hpp"

namespace gannet::scr {
namespace {

Vector part_of(const Vector& values, Index first, Index count) {
  return {values.begin() + first, values.begin() + first + count};
}

// Evaluates mixtures of paths, and passes derivatives on to all that they read.
class PathTerms {
 public:
  PathTerms(const PredictorRuns& runs, const Vector& predictors,
            const std::vector<Demography>& demographies, const Integrals& integrals, Assembly& out)
      : runs_(runs),
        predictors_(predictors),
        demographies_(demographies),
        integrals_(integrals),
        out_(out),
        log_shares_(part_of(predictors, runs.mixture.begin, runs.mixture.size())) {
    const double log_total =
        std::accumulate(log_shares_.begin(), log_shares_.end(), -kInfinity, log_add);
    for (double& log_share : log_shares_) log_share -= log_total;
  }

  double log_share(Index variant) const { return log_shares_[variant % size_of(log_shares_)]; }

  double log_of(const Path& path) const {
    double value = log_share(path.variant);
    if (path.total >= 0) value += std::log(integrals_.seen[path.total]);
    for (const Index history : path.histories) value += integrals_.log_sums[history];
    for (Index j = path.primaries.begin; j < path.primaries.end; ++j) {
      value -= predictors_[runs_.marks.begin + j];
      if (j > path.primaries.begin) value += demographies_[path.variant].log_survival(j - 1);
    }
    return value;
  }

  double log_of(const Mixture& mixture) const {
    double value = -kInfinity;
    for (const Path& path : mixture) value = log_add(value, log_of(path));
    return value;
  }

  // `adjoint` is the derivative of the value by log_of(mixture), which is `log_value`.
  void seed(const Mixture& mixture, double log_value, double adjoint) {
    for (const Path& path : mixture) {
      const double share = mixture.size() == 1 ? 1 : std::exp(log_of(path) - log_value);
      if (share > 0) seed(path, adjoint * share);
    }
    for (Index c = 0; c < size_of(log_shares_); ++c) {
      out_.predictor_slopes[runs_.mixture.begin + c] -= adjoint * std::exp(log_shares_[c]);
    }
  }

 private:
  void seed(const Path& path, double adjoint) {
    Vector& slopes = out_.predictor_slopes;
    slopes[runs_.mixture.begin + path.variant % size_of(log_shares_)] += adjoint;
    if (path.total >= 0) out_.seeds.seen[path.total] += adjoint / integrals_.seen[path.total];
    for (const Index history : path.histories) {
      // In a chain the log sum only scales the history's field, and cancels.
      double& history_seed = out_.seeds.log_sums[history];
      history_seed = path.total >= 0 ? 1 : history_seed + adjoint;
    }
    const Index first_interval = runs_.survival.begin + path.variant * (runs_.marks.size() - 1);
    for (Index j = path.primaries.begin; j < path.primaries.end; ++j) {
      slopes[runs_.marks.begin + j] -= adjoint;
      if (j > path.primaries.begin) slopes[first_interval + j - 1] += adjoint;
    }
  }

  const PredictorRuns& runs_;
  const Vector& predictors_;
  const std::vector<Demography>& demographies_;
  const Integrals& integrals_;
  Assembly& out_;
  Vector log_shares_;
};

}  // namespace

OpenPopulation::OpenPopulation(const Model& model, const OpenDesign& design, const Backend& backend)
    : model_(model),
      design_(design),
      runs_(predictor_runs(model)),
      intervals_(size_of(design.intervals)),
      variants_(runs_.survival.size() / intervals_),
      places_(design.primaries(), variants_) {
  if (design.movement.kind != MovementKind::kStatic) movement_.emplace(model, design, backend);
  plan_ = lay_out_open(model, design, movement_ ? movement_->pattern() : MovePattern<Owned>{});
}

std::vector<Demography> OpenPopulation::demographies(const Vector& predictors) const {
  std::vector<Demography> out;
  out.reserve(variants_);
  for (Index v = 0; v < variants_; ++v) {
    out.emplace_back(design_,
                     part_of(predictors, runs_.survival.begin + v * intervals_, intervals_),
                     part_of(predictors, runs_.recruitment.begin + v * intervals_, intervals_));
  }
  return out;
}

bool OpenPopulation::set_inputs(const Vector& predictors, bool with_slopes,
                                Parameters& parameters) const {
  Vector& constants = parameters.constants;
  constants = part_of(predictors, runs_.marks.begin, runs_.marks.size());
  constants.resize(places_.count());
  const std::vector<Demography> all = demographies(predictors);
  for (Index v = 0; v < variants_; ++v) {
    for (Index j = 0; j <= intervals_; ++j) constants[places_.entry(v, j)] = all[v].entries()[j];
    for (Index j = 0; j < intervals_; ++j) {
      constants[places_.survival(v, j)] = std::exp(all[v].log_survival(j));
      constants[places_.death(v, j)] = -std::expm1(all[v].log_survival(j));
    }
  }
  bool possible = all_finite(constants);
  if (!possible) constants.assign(constants.size(), 0);
  for (Index i = 0; movement_ && i < size_of(design_.movement.durations); ++i) {
    const Index first = runs_.movement.begin + i * kMoveParameters;
    std::optional<Move> move =
        movement_->make(i, {predictors[first], predictors[first + 1]}, with_slopes);
    possible = possible && move;
    const std::vector<Index> no_rows(movement_->pattern().starts.size());
    parameters.moves.push_back(move ? std::move(*move) : Move{no_rows, {1, 0}, {}, {}, 0});
  }
  return possible;
}

Assembly OpenPopulation::assemble(const Vector& predictors, const Integrals& integrals) const {
  Assembly out;
  out.value = model_.constant;
  out.seeds = {Vector(integrals.log_sums.size()), Vector(integrals.seen.size())};
  out.predictor_slopes.resize(predictors.size());
  const std::vector<Demography> all = demographies(predictors);
  PathTerms terms(runs_, predictors, all, integrals, out);
  const bool recruits = design_.recruitment != Recruitment::kNone;
  const Population& population = model_.populations[0];

  Vector log_conditions;
  for (const Mixture& condition : plan_.conditions)
    log_conditions.push_back(terms.log_of(condition));
  Vector adjoints(log_conditions.size());
  Vector sizes(log_conditions.size());
  for (Index i = 0; i < size_of(plan_.animals); ++i) {
    const Index condition = recruits ? population.animals[i].cohort : i;
    const double value = terms.log_of(plan_.animals[i]);
    terms.seed(plan_.animals[i], value, 1);
    for (const Path& path : plan_.animals[i]) {
      out.class_shares.push_back(std::exp(terms.log_of(path) - value));
    }
    adjoints[condition] -= 1;
    out.value += out.animal_values.emplace_back(value - log_conditions[condition]);
    sizes[condition] += 1 / out.animal_chances.emplace_back(std::exp(log_conditions[condition]) /
                                                            integrals.masses[0]);
  }

  auto seen = static_cast<double>(plan_.animals.size());
  if (model_.count_model == CountModel::kPoisson) {
    const double log_cell_weight = predictors[runs_.density.begin] + population.log_cell_area;
    const double mean = std::exp(log_cell_weight + log_conditions[0]);
    out.value += (seen > 0 ? seen * std::log(mean) : 0) - mean;
    adjoints[0] += seen - mean;
    out.predictor_slopes[runs_.density.begin] += seen - mean;
    sizes[0] = std::exp(log_cell_weight) * integrals.masses[0];
    seen = mean;
  }
  for (Index i = 0; i < size_of(adjoints); ++i) {
    terms.seed(plan_.conditions[i], log_conditions[i], adjoints[i]);
  }
  if (recruits) {
    out.expected = {std::accumulate(sizes.begin(), sizes.end(), 0.0)};
    out.unseen = {std::max(0.0, out.expected[0] - seen)};
  }
  return out;
}

void OpenPopulation::pull_back(const Vector& predictors, const Slopes& slopes,
                               Vector& by_predictor) const {
  const Vector& by_constant = slopes.constants;
  for (Index j = 0; j <= intervals_; ++j) {
    by_predictor[runs_.marks.begin + j] += by_constant[ConstantPlaces::mark(j)];
  }
  const std::vector<Demography> all = demographies(predictors);
  for (Index v = 0; v < variants_; ++v) {
    const Index survival = runs_.survival.begin + v * intervals_;
    Vector by_log_survival = part_of(by_predictor, survival, intervals_);
    for (Index j = 0; j < intervals_; ++j) {
      by_log_survival[j] +=
          std::exp(all[v].log_survival(j)) *
          (by_constant[places_.survival(v, j)] - by_constant[places_.death(v, j)]);
    }
    const DemographySlopes own = all[v].pull_back(
        std::move(by_log_survival), part_of(by_constant, places_.entry(v, 0), intervals_ + 1));
    std::copy(own.survival.begin(), own.survival.end(), by_predictor.begin() + survival);
    std::copy(own.recruitment.begin(), own.recruitment.end(),
              by_predictor.begin() + runs_.recruitment.begin + v * intervals_);
  }
  auto place = by_predictor.begin() + runs_.movement.begin;
  for (const MoveSlopes& move : slopes.moves) place = std::copy(move.begin(), move.end(), place);
}

}  // namespace gannet::scr
