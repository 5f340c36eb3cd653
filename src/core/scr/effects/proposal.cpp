#include "scr/effects/proposal.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/random.hpp"

namespace gannet::scr::effects {
namespace {

using Value = Tape::Value;
using Slope = std::pair<double, double>;

// The field's uncertainty broadens the centre's posterior, so the search takes it to this power.
constexpr double kCentrePower = 0.5;

// The posterior's left tails are the prior's, so the proposal takes only this much curvature.
constexpr double kCurvatureShare = 0.6;

// The precision of a shift of the centre, which keeps it proper where detectors are in a line.
constexpr double kShiftPrecision = 0.1;

// Within 5% of phi'(x), the share of a sum that a capture gives back from the exposure.
Slope returned_share(double x) {
  const double inverse = 1 / ((x + 3) * x + 6);
  return {1 - (x + 3) * inverse, ((x + 6) * x + 3) * inverse * inverse};
}

// The same for the curvature in log x, which is (x phi'(x))'.
Slope returned_curvature(double x) {
  const double rest = std::exp(-x / 3) / 2;
  return {1 - rest, rest / 3};
}

Slope logarithm(double x) { return {std::log(x), 1 / x}; }

// Alternates between the centre's posterior at one value of the field, and a Newton step of the
// field at that posterior.
class ModeSearch {
 public:
  ModeSearch(Tape& tape, const Evidence& evidence, Value root)
      : t_(tape),
        e_(evidence),
        sites_(evidence.counts.rows()),
        loadings_(t_.block(root, {0, sites_}, {0, evidence.informed})),
        counts_(t_.input(evidence.counts)),
        mode_(t_.input(Matrix(evidence.informed, 1))) {
    Matrix is_exposure(size_of(e_.sums), 1), returns(size_of(e_.sums), 1);
    is_exposure(0, 0) = 1;
    for (Index i = 1; i < returns.rows(); ++i) returns(i, 0) = e_.sums[i].count;
    is_exposure_ = t_.input(std::move(is_exposure));
    returns_ = t_.input(std::move(returns));
    totals_ = t_.input(Matrix(size_of(e_.sums), 1));
    locate();
  }

  void step() {
    // Where there are detections, the mean of their count and their rate gives about the secant of
    // the exponential. So a rate that starts far too low does not overshoot.
    Matrix halved = filled(sites_, 1);
    for (Index i = 0; i < sites_; ++i) halved(i, 0) = e_.counts(i, 0) > 0 ? 0.5 : 1;
    const Value rates = net_rates(returned_share);
    const Value weights = t_.add(t_.scale_rows(rates, t_.input(std::move(halved))), 0.5, counts_);
    const Value inverse =
        t_.invert_lower(precision_root(loadings_, weights, Matrix::identity(e_.informed)));
    const Value pull = t_.product(loadings_, t_.add(counts_, -1, rates), Turn::kFirst);
    const Value scaled = t_.product(inverse, t_.add(pull, -1, mode_));
    mode_ = t_.add(mode_, 1, t_.product(inverse, scaled, Turn::kFirst));
    locate();
  }

  Value mode() const { return mode_; }

  // The inverse of the precision's Cholesky factor. A shift of the centre looks like a slope of the
  // field, so it is integrated out, as two more coordinates that come first.
  Value spread() {
    const Value opposite = t_.product(t_.input(e_.cells), centres_, Turn::kFirst);
    const Value offsets =
        t_.add_to_columns(t_.input(e_.sites), t_.add(t_.input(Matrix(2, 1)), -1, opposite));
    const Value weights =
        t_.add(t_.input(Matrix(sites_, 1)), kCurvatureShare, net_rates(returned_curvature));
    Matrix prior = Matrix::identity(e_.informed + 2);
    prior(0, 0) = prior(1, 1) = kShiftPrecision;
    const Value root = precision_root(t_.join_columns(offsets, loadings_), weights, prior);
    const Range own{2, e_.informed + 2};
    return t_.invert_lower(t_.block(root, own, own));
  }

 private:
  // By row: 1 in the exposure, and in each other sum minus what it gives back.
  Value signs(Tape::Curve returned) {
    const Value by_sum =
        t_.add(is_exposure_, -1, t_.scale_rows(t_.map(totals_, returned), returns_));
    return t_.pick(by_sum, e_.sum_of_row);
  }

  void locate() {
    const Value field = t_.add(e_.means, 1, t_.product(loadings_, mode_));
    const Value multipliers = t_.pick(t_.exp(field), e_.site_of_row);
    const Value exposures =
        t_.product(e_.hazards, t_.scale_rows(multipliers, signs(returned_share)));
    centres_ = t_.softmax(t_.add(e_.scores, -1, exposures), kCentrePower);
    rates_ = t_.scale_rows(t_.product(e_.hazards, centres_, Turn::kFirst), multipliers);
    totals_ = t_.pool(rates_, e_.sum_of_row, size_of(e_.sums));
  }

  Value net_rates(Tape::Curve returned) {
    return t_.pool(t_.scale_rows(rates_, signs(returned)), e_.site_of_row, sites_);
  }

  Value precision_root(Value design, Value weights, Matrix prior) {
    const Value gain = t_.product(design, t_.scale_rows(design, weights), Turn::kFirst);
    return t_.cholesky(t_.add(t_.input(std::move(prior)), 1, gain));
  }

  Tape& t_;
  const Evidence& e_;
  Index sites_;
  Value loadings_, counts_, mode_;
  Value is_exposure_ = nullptr, returns_ = nullptr, totals_ = nullptr;  // by sum
  Value centres_ = nullptr, rates_ = nullptr;                           // by cell, and by row
};

void number_rows(Evidence& evidence) {
  for (Index sum = 0; sum < size_of(evidence.sums); ++sum) {
    for (Index i = 0; i < evidence.sums[sum].size; ++i) {
      evidence.site_of_row.push_back(evidence.sums[sum].first_site + i);
      evidence.sum_of_row.push_back(sum);
    }
  }
  for (Index i = 0; i < evidence.informed; ++i) {
    evidence.diagonal.push_back(i * (evidence.informed + 1));
  }
}

Matrix even_log_weights(Index draws) {
  return filled(draws, -std::log(static_cast<double>(draws)));
}

}  // namespace

Matrix balanced_normals(Index draws, Index columns, Index block) {
  const Index half = draws / 2;
  Matrix out(draws, columns);
  std::vector<Vector> earlier;
  for (Index j = 0; j < columns; ++j) {
    if (j % block == 0) earlier.clear();
    Vector column(half);
    RandomStream(static_cast<std::uint32_t>(draws), Purpose::kProposal, block, j)
        .fill_normal(column);
    for (const Vector& other : earlier) {
      const double overlap = dot(column, other) / static_cast<double>(half);
      column = add_scaled(std::move(column), -overlap, other);
    }
    const double scale = std::sqrt(static_cast<double>(half) / dot(column, column));
    for (Index i = 0; i < half; ++i) {
      out(2 * i, j) = column[i] *= scale;
      out(2 * i + 1, j) = -column[i];
    }
    earlier.push_back(std::move(column));
  }
  return out;
}

FieldDraws draw_field(Tape& tape, Evidence& evidence, Matrix normals) {
  number_rows(evidence);
  const Index draws = normals.rows(), informed = evidence.informed;
  const Value root = tape.cholesky(evidence.covariance);
  ModeSearch search(tape, evidence, root);
  // More draws repay a better proposal.
  for (Index size = kLeastDraws / 2; size <= draws; size *= 2) {
    search.step();
    if (size > kLeastDraws) search.step();
  }
  const Value spread = search.spread();

  Matrix leading(draws, informed);
  std::copy_n(normals.data(), size_of(leading), leading.data());
  const Value standard = tape.input(std::move(leading));
  const Value proposed = tape.add_to_columns(tape.product(standard, spread), search.mode());
  const Value z = tape.with_first_columns(std::move(normals), proposed);

  // The prior's density over the proposal's, and then the multipliers of the detections.
  const Value counts = tape.input(evidence.counts);
  const Value log_scales = tape.map(tape.pick(spread, evidence.diagonal), logarithm);
  const Value shared =
      tape.add(tape.product(tape.input(filled(informed, 1)), log_scales, Turn::kFirst), 1,
               tape.product(counts, evidence.means, Turn::kFirst));
  Value log_weights =
      tape.add(tape.input(even_log_weights(draws)), 1, tape.half_row_squares(standard));
  log_weights =
      tape.add_to_columns(tape.add(log_weights, -1, tape.half_row_squares(proposed)), shared);
  // Only the leading sites have detections, and L is lower triangular.
  const Value loadings =
      tape.block(tape.product(root, counts, Turn::kFirst), {0, informed}, {0, 1});
  log_weights = tape.add(log_weights, 1, tape.product(proposed, loadings));
  return {root, z, tape.exp_of_product(z, root, evidence.means), log_weights};
}

FieldDraws draw_prior(Tape& tape, Value covariance, Value means, Matrix normals) {
  const Value log_weights = tape.input(even_log_weights(normals.rows()));
  const Value root = tape.cholesky(covariance);
  const Value z = tape.input(std::move(normals));
  return {root, z, tape.exp_of_product(z, root, means), log_weights};
}

}  // namespace gannet::scr::effects
