#include "scr/marks/scores.hpp"

#include <algorithm>
#include <cmath>

#include "compute/special.hpp"

namespace gannet::scr {
namespace {

// A function's value and derivative.
struct Dual {
  double value, derivative;
};

// The share of sightings that is left to unmarked animals. Where density could not even account for
// the marks it goes on smoothly towards 0, so that an optimiser finds its way back.
Dual unmarked_share(double marked_share) {
  constexpr double kLeast = 1e-3;
  const double share = 1 - marked_share;
  if (share >= kLeast) return {share, -1};
  const double ratio = kLeast / (2 * kLeast - share);
  return {kLeast * ratio, -ratio * ratio};
}

// The log probability of a pool's sightings, from their mean for each unit of effort.
Dual pool_score(const SightingPool& pool, double mean, bool is_binary) {
  const double y = pool.sightings;
  const double empty = is_binary ? pool.effort - y : pool.effort;
  if (y == 0) return {-empty * mean, -empty};
  if (!(mean > 0)) return {-kInfinity, 0};
  if (!is_binary) return {y * std::log(mean) - empty * mean, y / mean - empty};
  return {y * std::log(-std::expm1(-mean)) - empty * mean, y / std::expm1(mean) - empty};
}

class MarkScores {
 public:
  MarkScores(const MeshTerm& term, Index stratum, const Vector& predictors,
             const Integrals& integrals, MeshValue& out)
      : term_(term),
        runs_(term.runs()),
        marks_(term.model().marks->strata[stratum]),
        merged_(term.layout().merged[stratum]),
        predictors_(predictors),
        integrals_(integrals),
        out_(out),
        stratum_(stratum),
        mixture_(runs_.mixture.begin + stratum * term.model().classes),
        log_cell_weight_(predictors[runs_.density.begin + stratum] +
                         term.model().populations[stratum].log_cell_area),
        log_shares_(log_softmax(slice(predictors, mixture_, term.model().classes))),
        mixed_(marks_.animals.size(), -kInfinity),
        adjoints_(marks_.animals.size()) {
    for (const GivenClass& row : marks_.classes) {
      mixed_[row.owner] = log_add(mixed_[row.owner], joint(row));
    }
    if (marks_.never_identified >= 0) identified_ = -std::expm1(value_of(marks_.never_identified));
  }

  void add() {
    for (Index i = 0; i < size_of(mixed_); ++i) {
      adjoints_[i] = marks_.animals[i].power;
      if (adjoints_[i] != 0) out_.value += adjoints_[i] * value_of(i);
    }
    if (estimates_marks()) {
      out_.value -= static_cast<double>(seen()) * std::log(identified_);
      by_log_identified_ -= static_cast<double>(seen());
    }
    add_unmarked();
    add_unidentified();
    if (estimates_marks()) {
      adjoints_[marks_.never_identified] -= by_log_identified_ * (1 - identified_) / identified_;
    }
    reverse_animals();
    if (marks_.is_premarked) summarise();
  }

 private:
  // A pool's expected sightings for each unit of effort, of the population and of the marks.
  struct Means {
    double all = 0, marks = 0;
  };

  Index seen() const { return size_of(term_.model().populations[stratum_].animals); }
  bool estimates_marks() const { return marks_.never_identified >= 0 && !marks_.counts_marks; }

  double log_sum(Index history) const {
    return history < 0 ? 0 : integrals_.log_sums[merged_[history]];
  }
  void reverse_log_sum(Index history, double adjoint) {
    if (history >= 0) out_.adjoints.log_sums[merged_[history]] += adjoint;
  }

  double log_share(Index c) const { return c < 0 ? 0 : log_shares_[c]; }
  void reverse_log_share(Index c, double adjoint) {
    if (c < 0 || log_shares_.size() == 1) return;
    out_.gradient[mixture_ + c] += adjoint;
    for (Index j = 0; j < size_of(log_shares_); ++j) {
      out_.gradient[mixture_ + j] -= adjoint * std::exp(log_shares_[j]);
    }
  }

  // Half-normal fixes, with their centre integrated over the plane; by log sigma.
  Dual on_plane(const GivenClass& row) const {
    const GivenAnimal& animal = marks_.animals[row.owner];
    const double log_sigma = predictors_[runs_.sigma.begin + row.set];
    const double scaled = animal.squares * std::exp(-2 * log_sigma);
    return {
        (1 - animal.fixes) * 2 * (kLogRootTwoPi + log_sigma) - scaled / 2 - std::log(animal.fixes),
        2 * (1 - animal.fixes) + scaled};
  }

  double joint(const GivenClass& row) const {
    return log_share(row.mixture_class) +
           (row.history < 0 ? on_plane(row).value : log_sum(row.history));
  }
  double class_share(const GivenClass& row) const {
    return std::exp(joint(row) - mixed_[row.owner]);
  }
  double value_of(Index i) const { return mixed_[i] - log_sum(marks_.animals[i].normaliser); }

  void reverse_animals() {
    for (Index i = 0; i < size_of(mixed_); ++i) {
      reverse_log_sum(marks_.animals[i].normaliser, -adjoints_[i]);
    }
    for (const GivenClass& row : marks_.classes) {
      const double adjoint = adjoints_[row.owner] * class_share(row);
      reverse_log_share(row.mixture_class, adjoint);
      reverse_log_sum(row.history, adjoint);
      if (row.history >= 0) continue;
      out_.gradient[runs_.sigma.begin + row.set] += adjoint * on_plane(row).derivative;
    }
  }

  void summarise() {
    Summary& summary = out_.summary;
    const Index first = size_of(summary.animal_values);
    for (Index i = 0; i < seen(); ++i) {
      summary.animal_values.push_back(value_of(i) - std::log(identified_));
      summary.animal_probabilities.push_back(identified_);
    }
    for (const GivenClass& row : marks_.classes) {
      if (row.owner >= seen()) break;
      summary.class_shares.push_back(
          {first + row.owner, row.mixture_class, class_share(row), merged_[row.history]});
    }
    const double expected = std::exp(log_cell_weight_) * integrals_.masses[stratum_];
    summary.expected.push_back(expected);
    summary.unseen.push_back(std::max(expected - static_cast<double>(seen()), 0.0));
  }

  double row_value(const MeanRow& row) const {
    const bool of_marks = row.normaliser >= 0;
    return row.weight / (of_marks && estimates_marks() ? identified_ : 1) *
           std::exp(log_share(row.mixture_class) + log_sum(row.history) +
                    (of_marks ? -log_sum(row.normaliser) : log_cell_weight_));
  }

  std::vector<Means> means_of(const Sightings& sightings) const {
    std::vector<Means> means(sightings.pools.size());
    for (const MeanRow& row : sightings.rows) {
      (row.normaliser >= 0 ? means[row.owner].marks : means[row.owner].all) += row_value(row);
    }
    return means;
  }

  void reverse_means(const Sightings& sightings, const std::vector<Means>& by) {
    for (const MeanRow& row : sightings.rows) {
      const bool of_marks = row.normaliser >= 0;
      const double adjoint = (of_marks ? by[row.owner].marks : by[row.owner].all) * row_value(row);
      reverse_log_share(row.mixture_class, adjoint);
      reverse_log_sum(row.history, adjoint);
      reverse_log_sum(row.normaliser, -adjoint);
      if (of_marks) by_log_identified_ -= adjoint;
      if (!of_marks) out_.gradient[runs_.density.begin + stratum_] += adjoint;
    }
  }

  // Adds a pool's score, and returns its derivative by the mean.
  double add_pool(const Sightings& sightings, Index i, double mean) {
    const Dual score = pool_score(sightings.pools[i], mean, marks_.is_binary);
    out_.value += score.value / sightings.overdispersion;
    return score.derivative / sightings.overdispersion;
  }

  // Marks that were put on beforehand take one share of the sightings at every detector. Detector
  // by detector, they could be expected to give more than the whole population.
  void add_unmarked() {
    const Sightings& sightings = marks_.unmarked;
    if (sightings.pools.empty()) return;
    out_.value += sightings.constant / sightings.overdispersion;
    const std::vector<Means> means = means_of(sightings);
    Means total{1e-300, 0};
    for (Index i = 0; i < size_of(means); ++i) {
      total.all += sightings.pools[i].effort * means[i].all;
      total.marks += sightings.pools[i].effort * means[i].marks;
    }
    const double marked = total.marks / total.all;
    const Dual share = unmarked_share(marked);
    std::vector<Means> by(means.size());
    double by_marked = 0;
    for (Index i = 0; i < size_of(means); ++i) {
      const double adjoint = add_pool(sightings, i, means[i].all * share.value);
      by[i].all = adjoint * share.value;
      by_marked += adjoint * means[i].all * share.derivative;
    }
    for (Index i = 0; i < size_of(means); ++i) {
      by[i].marks = by_marked * sightings.pools[i].effort / total.all;
      by[i].all -= by[i].marks * marked;
    }
    reverse_means(sightings, by);
  }

  void add_unidentified() {
    const Sightings& sightings = marks_.unidentified;
    if (sightings.pools.empty()) return;
    out_.value += sightings.constant / sightings.overdispersion;
    const std::vector<Means> means = means_of(sightings);
    const Index place = runs_.identification.begin + stratum_;
    const double unread = marks_.scales_unidentified ? logistic(-predictors_[place]) : 1;
    std::vector<Means> by(means.size());
    for (Index i = 0; i < size_of(means); ++i) {
      const double mean = (means[i].all + means[i].marks) * unread;
      const double adjoint = add_pool(sightings, i, mean);
      by[i] = {adjoint * unread, adjoint * unread};
      if (marks_.scales_unidentified) out_.gradient[place] -= adjoint * mean * (1 - unread);
    }
    reverse_means(sightings, by);
  }

  const MeshTerm& term_;
  const PredictorRuns& runs_;
  const MarkedStratum& marks_;
  const std::vector<Index>& merged_;
  const Vector& predictors_;
  const Integrals& integrals_;
  MeshValue& out_;
  Index stratum_, mixture_;
  double log_cell_weight_;
  Vector log_shares_;
  Vector mixed_, adjoints_;  // by animal: its log sum over classes, and the derivative by its value
  double identified_ = 1;    // the chance that a mark is ever identified
  double by_log_identified_ = 0;
};

}  // namespace

void add_marks(const MeshTerm& term, Index stratum, const Vector& predictors,
               const Integrals& integrals, MeshValue& out) {
  MarkScores(term, stratum, predictors, integrals, out).add();
}

}  // namespace gannet::scr
