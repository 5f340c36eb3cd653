#include "scr/assembly.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compute/special.hpp"

namespace gannet::scr {
namespace {

// One stratum's terms. Each adds to the value, and to the derivatives of all that it read.
class StratumTerms {
 public:
  StratumTerms(const Model& model, const Layout& layout, Index stratum, const Vector& predictors,
               const Integrals& integrals, Assembly& out)
      : animals_(model.populations[stratum].animals),
        merged_(layout.merged[stratum]),
        integrals_(integrals),
        out_(out),
        classes_(model.classes),
        first_total_(layout.arrays.regions[stratum].totals.begin),
        density_(predictor_runs(model).density.begin + stratum),
        mixture_(predictor_runs(model).mixture.begin + stratum * classes_),
        cell_weight_(std::exp(predictors[density_] + model.populations[stratum].log_cell_area)),
        mass_(integrals.masses[stratum]),
        log_shares_(predictors.begin() + mixture_, predictors.begin() + mixture_ + classes_),
        shares_(classes_) {
    const double log_total =
        std::accumulate(log_shares_.begin(), log_shares_.end(), -kInfinity, log_add);
    for (Index c = 0; c < classes_; ++c) {
      log_shares_[c] -= log_total;
      shares_[c] = std::exp(log_shares_[c]);
    }
  }

  double count() const { return static_cast<double>(animals_.size()); }

  // Each animal's history and known class, given that it was seen.
  void add_animals() {
    Index history = 0;
    for (const Animal& animal : animals_) {
      const Animal classless{animal.cohort, -1};
      const double value = add_history(animal, history) - std::log(seen_mass(classless));
      seed_seen_mass(classless, -1 / seen_mass(classless));
      history += allowed_classes(animal).size();
      out_.value += value;
      out_.animal_values.push_back(value);
      out_.animal_chances.push_back(seen_mass(animal) / mass_);
    }
  }

  // The number expected to be seen.
  double mean_count(bool harmonic) const {
    return cell_weight_ *
           (harmonic && count() > 0 ? count() / inverse_seen_masses() : seen_mass({}));
  }

  // `adjoint` is the derivative of the value by log(mean_count()).
  void seed_count(bool harmonic, double adjoint) {
    out_.predictor_slopes[density_] += adjoint;
    if (!harmonic || count() == 0) return seed_seen_mass({}, adjoint / seen_mass({}));
    const double total = inverse_seen_masses();
    for (const Animal& animal : animals_) {
      seed_seen_mass(animal, adjoint / total / seen_mass(animal) / seen_mass(animal));
    }
  }

  void add_abundance(bool count_is_modelled) {
    const double expected = mass_ * (count_is_modelled ? cell_weight_ : inverse_seen_masses());
    out_.expected.push_back(expected);
    out_.unseen.push_back(
        std::max(0.0, expected - (count_is_modelled ? mean_count(false) : count())));
  }

 private:
  Range allowed_classes(const Animal& animal) const {
    return animal.known_class < 0 ? Range{0, classes_}
                                  : Range{animal.known_class, animal.known_class + 1};
  }

  Index total_of(const Animal& animal, Index c) const {
    return first_total_ + animal.cohort * classes_ + c;
  }

  // The chance of being seen, summed over the cells with their weights.
  double seen_mass(const Animal& animal) const {
    if (animal.known_class >= 0) return integrals_.seen[total_of(animal, animal.known_class)];
    double sum = 0;
    for (Index c = 0; c < classes_; ++c) sum += shares_[c] * integrals_.seen[total_of(animal, c)];
    return sum;
  }

  void seed_seen_mass(const Animal& animal, double adjoint) {
    if (animal.known_class >= 0) {
      out_.seeds.seen[total_of(animal, animal.known_class)] += adjoint;
      return;
    }
    const double mean = seen_mass(animal);
    for (Index c = 0; c < classes_; ++c) {
      const Index total = total_of(animal, c);
      out_.seeds.seen[total] += adjoint * shares_[c];
      out_.predictor_slopes[mixture_ + c] += adjoint * shares_[c] * (integrals_.seen[total] - mean);
    }
  }

  double inverse_seen_masses() const {
    double sum = 0;
    for (const Animal& animal : animals_) sum += 1 / seen_mass(animal);
    return sum;
  }

  // The log of the animal's probability, summed over the classes that it may be in.
  double add_history(const Animal& animal, Index first) {
    const Range allowed = allowed_classes(animal);
    const auto place = [&](Index c) { return merged_[first + c - allowed.begin]; };
    const auto term = [&](Index c) { return log_shares_[c] + integrals_.log_sums[place(c)]; };
    double value = -kInfinity;
    for (Index c = allowed.begin; c < allowed.end; ++c) value = log_add(value, term(c));
    for (Index c = allowed.begin; c < allowed.end; ++c) {
      const double share = allowed.size() == 1 ? 1 : std::exp(term(c) - value);
      out_.seeds.log_sums[place(c)] += share;
      out_.predictor_slopes[mixture_ + c] += share;
      out_.class_shares.push_back(share);
    }
    for (Index c = 0; c < classes_; ++c) out_.predictor_slopes[mixture_ + c] -= shares_[c];
    return value;
  }

  const std::vector<Animal>& animals_;
  const std::vector<Index>& merged_;
  const Integrals& integrals_;
  Assembly& out_;
  Index classes_, first_total_;
  Index density_, mixture_;  // places among the predictors
  double cell_weight_, mass_;
  Vector log_shares_, shares_;
};

// n log(mean), which is zero for no animals whatever the mean.
double count_term(double n, double mean) { return n == 0 ? 0 : n * std::log(mean); }

void add_counts(CountModel count_model, std::vector<StratumTerms>& strata, Assembly& out) {
  const bool harmonic = count_model != CountModel::kPoisson;
  double all_seen = 0;
  double all_expected = 0;
  for (const StratumTerms& stratum : strata) {
    all_seen += stratum.count();
    all_expected += stratum.mean_count(harmonic);
  }
  const bool relative = count_model == CountModel::kRelative;
  out.value -= relative ? count_term(all_seen, all_expected) : all_expected;
  for (StratumTerms& stratum : strata) {
    const double mean = stratum.mean_count(harmonic);
    out.value += count_term(stratum.count(), mean);
    // A session without effort expects nothing, whatever the parameters.
    if (mean == 0) continue;
    stratum.seed_count(harmonic, stratum.count() - mean * (relative ? all_seen / all_expected : 1));
  }
}

}  // namespace

Assembly assemble(const Model& model, const Layout& layout, const Vector& predictors,
                  const Integrals& integrals) {
  Assembly out;
  out.value = model.constant;
  out.seeds = {Vector(integrals.log_sums.size()), Vector(integrals.seen.size())};
  out.predictor_slopes.resize(predictors.size());
  const bool count_is_modelled =
      model.count_model == CountModel::kPoisson || model.count_model == CountModel::kPoissonAsSecr;
  std::vector<StratumTerms> strata;
  strata.reserve(model.populations.size());
  for (Index s = 0; s < size_of(model.populations); ++s) {
    strata.emplace_back(model, layout, s, predictors, integrals, out);
    strata.back().add_animals();
    strata.back().add_abundance(count_is_modelled);
  }
  if (model.count_model != CountModel::kConditional) add_counts(model.count_model, strata, out);
  return out;
}

}  // namespace gannet::scr
