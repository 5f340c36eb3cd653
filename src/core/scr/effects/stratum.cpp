#include "scr/effects/stratum.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "compute/special.hpp"
#include "compute/threads.hpp"
#include "spatial/process.hpp"

namespace gannet::scr::effects {
namespace {

// The share of the variance that is each site's own, so that two sites may coincide.
constexpr double kOwnShare = spatial::kLeastOwnVariance;

// The chance of being seen enters once for each animal, so it gets more draws than a history.
constexpr Index kPriorDrawsFactor = 4, kMostPriorDraws = 65536;

// Threads meet after so many integrals, which bounds memory and the wait for an interrupt.
constexpr Index kItemsAtOnce = 64;

// The site's normals. Histories take them in other orders and signs, so their errors differ.
Matrix normals_for(const Matrix& pool, Index history, Index sites) {
  const Index blocks = pool.columns() / kNormalsBlock;
  Matrix out(pool.rows(), sites);
  for (Index j = 0; j < sites; ++j) {
    const Index block = (history + j / kNormalsBlock) % blocks;
    const double* column =
        pool.data() +
        (block * kNormalsBlock + (j + 5 * (history / blocks)) % kNormalsBlock) * pool.rows();
    const auto key = static_cast<std::uint64_t>((history + 1) * (history + j + 2) + j);
    const double sign = (key * key * 0x9e3779b97f4a7c15U) >> 63U == 0 ? 1 : -1;
    for (Index i = 0; i < pool.rows(); ++i) out(i, j) = sign * column[i];
  }
  return out;
}

// Replaces logs by their shares of the whole, whose log it returns.
double normalise(const Kernels& kernels, Vector& logs) {
  const double top = *std::max_element(logs.begin(), logs.end());
  for (double& value : logs) value -= top;
  kernels.exponentiate(view_of(logs));
  const double total = std::accumulate(logs.begin(), logs.end(), 0.0);
  for (double& value : logs) value /= total;
  return top + std::log(total);
}

}  // namespace

// One history's draws, on a tape of their own.
struct FieldStratum::Animal {
  Animal(const FieldStratum& owner, Index number, bool varies)
      : window(owner.windows_[number]),
        history(owner.plan_.histories[number]),
        rows(owner.rows_of(window, history.sums, history.detections)),
        tape(owner.setting_.kernels) {
    const Index sites = size_of(window.sites), cells = size_of(window.cells);
    Matrix covariance(sites, sites), scores(cells, 1);
    evidence.sums = rows.sums;
    evidence.informed = history.informed;
    evidence.counts = Matrix(sites, 1);
    evidence.sites = Matrix(sites, 2);
    evidence.cells = Matrix(cells, 2);
    const auto place = [&](Matrix& places, Index i, double x, double y) {
      places(i, 0) = (x - history.x) / owner.plan_.spread;
      places(i, 1) = (y - history.y) / owner.plan_.spread;
    };
    for (Index j = 0; j < sites; ++j) {
      const Index site = window.sites[j];
      place(evidence.sites, j, owner.plan_.sites[site].x, owner.plan_.sites[site].y);
      for (Index i = 0; i < sites; ++i) covariance(i, j) = owner.covariance_(window.sites[i], site);
    }
    const LayoutArrays<Owned>& arrays = owner.setting_.layout.arrays;
    for (Index i = 0; i < cells; ++i) {
      const Index cell = owner.cells_.begin + window.cells[i];
      place(evidence.cells, i, arrays.cell_x[cell], arrays.cell_y[cell]);
      scores(i, 0) = owner.setting_.log_weights[cell];
    }
    for (const RankedDetection& found : history.detections) {
      evidence.counts(found.rank, 0) += found.count;
      for (Index i = 0; i < cells; ++i) {
        scores(i, 0) += found.count * owner.logs_(window.cells[i], found.column);
      }
    }
    evidence.covariance = tape.input(std::move(covariance), varies);
    evidence.means = tape.input(filled(sites, -owner.setting_.variance / 2), varies);
    evidence.hazards = tape.input(std::move(rows.hazards), varies);
    evidence.scores = tape.input(std::move(scores), varies);
    const Index address = owner.plan_.region.histories.begin + number;
    draws = draw_field(tape, evidence, normals_for(owner.setting_.normals, address, sites));
  }

  Subsamples split(const FieldStratum& owner) const {
    return owner.split(
        {draws.multipliers->value, draws.log_weights->value, evidence.hazards->value, rows.sums},
        window, history.count);
  }

  const Window& window;
  const HistoryPlan& history;
  Rows rows;
  Tape tape;
  Evidence evidence{};
  FieldDraws draws{};
};

// Derivatives by what one window read.
struct FieldStratum::WindowAdjoints {
  std::vector<const SiteTerms*> terms;
  Matrix hazards, scores;
  Matrix covariance, means;  // of a history
  Matrix multipliers;        // of a total
};

FieldStratum::FieldStratum(const FieldSetting& setting, Index stratum, double cell_side,
                           const Backend& backend)
    : setting_(setting),
      plan_(plan_stratum(setting.layout, stratum, setting.normals.rows())),
      cells_(cells_of(plan_.region)),
      histories_(size_of(plan_.histories)),
      tiles_(plan_.region.tiles.size()),
      cell_side_(cell_side),
      windows_(histories_ + size_of(plan_.totals) * tiles_) {
  const Index sites = size_of(plan_.sites), columns = size_of(plan_.columns);
  const Index draws =
      std::max(std::min(kPriorDrawsFactor * setting.normals.rows(), kMostPriorDraws),
               setting.normals.rows());
  const Index strata = size_of(setting.layout.arrays.regions);
  check_memory(8 * strata * (3 * cells_.size() * columns + sites * (12 * sites + 9 * draws)),
               backend);
  const LayoutArrays<Owned>& arrays = setting.layout.arrays;
  const auto square = [&](const Owned<double>& places, Index cell) {
    const double steps = std::floor((places[cell] - places[cells_.begin]) / cell_side + 0.6);
    return std::abs(steps) < 1e12 ? static_cast<Index>(steps) : 0;
  };
  for (Index cell = cells_.begin; cell < cells_.end; ++cell) {
    squares_.emplace_back(square(arrays.cell_x, cell), square(arrays.cell_y, cell));
  }
  spatial::Places places{Matrix(sites, 2), {}, 0};
  for (Index i = 0; i < sites; ++i) {
    places.coords(i, 0) = plan_.sites[i].x;
    places.coords(i, 1) = plan_.sites[i].y;
  }
  distances_ = Matrix(sites, sites);
  for (Index j = 0; j < sites; ++j) {
    for (Index i = 0; i < sites; ++i) distances_(i, j) = spatial::distance(places, i, places, j);
  }
  prior_normals_ = balanced_normals(draws, sites, draws <= 2048 ? draws / kPriorDrawsFactor : 32);
  hazards_ = logs_ = Matrix(cells_.size(), columns);
  peaks_ = Matrix(tiles_, columns);
}

Matrix FieldStratum::correlations(double range) const {
  Matrix out = Matrix::identity(distances_.rows());
  for (Index j = 0; j < out.columns(); ++j) {
    for (Index i = 0; i < j; ++i) {
      out(i, j) = out(j, i) =
          (1 - kOwnShare) * spatial::correlation(setting_.covariance, distances_(i, j), range);
    }
  }
  return out;
}

HazardRun FieldStratum::run_of(const Parameters& parameters, Index column) const {
  const TabledHazard& own = plan_.columns[column];
  return {plan_.sites[own.site], &parameters.sets[own.set], cells_, column * cells_.size()};
}

void FieldStratum::tabulate(const Parameters& parameters) {
  parallel_for(hazards_.columns(), setting_.threads, 32, [&](Index column) {
    setting_.kernels.tabulate(setting_.args, run_of(parameters, column), view_of(hazards_),
                              view_of(logs_));
    for (Index tile = 0; tile < tiles_; ++tile) {
      const double* first = &hazards_(tile * kTileCells, column);
      peaks_(tile, column) = *std::max_element(first, first + kTileCells);
    }
  });
  tile_masses_.assign(tiles_, 0);
  for (Index cell = 0; cell < cells_.size(); ++cell) {
    tile_masses_[cell / kTileCells] += std::exp(setting_.log_weights[cells_.begin + cell]);
  }
  seen_scales_.assign(plan_.totals.size(), 0);
  for (Index item = 0; item < size_of(seen_scales_) * tiles_; ++item) {
    double peak = 0;
    for (const SiteTerms& terms : plan_.sums[plan_.totals[item / tiles_]]) {
      peak += peak_of(terms, item % tiles_);
    }
    seen_scales_[item / tiles_] += tile_masses_[item % tiles_] * std::min(peak, 1.0);
  }
  covariance_ = correlations(setting_.range);
  for (Index i = 0; i < size_of(covariance_); ++i) covariance_.data()[i] *= setting_.variance;
  prior_tape_ = std::make_unique<Tape>(setting_.kernels);
  prior_covariance_ = prior_tape_->input(covariance_, true);
  prior_means_ = prior_tape_->input(filled(covariance_.rows(), -setting_.variance / 2), true);
  prior_ = draw_prior(*prior_tape_, prior_covariance_, prior_means_, prior_normals_);
}

double FieldStratum::peak_of(const SiteTerms& terms, Index tile) const {
  double peak = 0;
  for (const Weighted& term : terms) peak += term.weight * peaks_(tile, term.column);
  return peak;
}

Vector FieldStratum::scores_of(const HistoryPlan& history) const {
  Vector scores(setting_.log_weights.begin() + cells_.begin,
                setting_.log_weights.begin() + cells_.end);
  for (const RankedDetection& found : history.detections) {
    const double* logs = logs_.data() + found.column * cells_.size();
    for (Index cell = 0; cell < cells_.size(); ++cell) scores[cell] += found.count * logs[cell];
  }
  return scores;
}

// A cell is kept by the hazards of the detections there. The field can explain some of their
// misfit, the more so the more they are correlated, which broadens the centre's posterior.
FieldStratum::Window FieldStratum::window_of(const HistoryPlan& history) const {
  const Vector scores = scores_of(history);
  const Index best = std::max_element(scores.begin(), scores.end()) - scores.begin();
  double exposure = 0, count = 0, together = 0;
  for (const SiteTerms& terms : plan_.sums[history.sums[0].number]) {
    for (const Weighted& term : terms) exposure += term.weight * hazards_(best, term.column);
  }
  for (const RankedDetection& a : history.detections) {
    count += a.count;
    for (const RankedDetection& b : history.detections) {
      together += a.count * b.count * covariance_(history.order[a.rank], history.order[b.rank]);
    }
  }
  const double breadth = 1 + std::max(together / std::max(count, 1.0) - setting_.variance, 0.0) / 2;
  const double least = scores[best] - exposure + breadth * std::log(setting_.allowance);
  Window window;
  for (Index cell = 0; cell < cells_.size(); ++cell) {
    if (cell != best && !(scores[cell] > least)) continue;
    window.cells.push_back(cell);
    window.shares.push_back(scores[cell] / breadth);
  }
  normalise(setting_.kernels, window.shares);
  const double allowance = setting_.allowance * std::exp(-std::min(exposure, 5.0));
  window.sites.assign(history.order.begin(),
                      history.order.begin() + sites_needed(history, window, allowance));
  return window;
}

// Leaves off the farthest sites, while they expect no more detections than the allowance.
Index FieldStratum::sites_needed(const HistoryPlan& history, const Window& window,
                                 double allowance) const {
  std::vector<std::pair<Index, double>> tiles;
  for (Index i = 0; i < size_of(window.cells); ++i) {
    const Index tile = window.cells[i] / kTileCells;
    if (tiles.empty() || tiles.back().first != tile) tiles.emplace_back(tile, 0);
    tiles.back().second += window.shares[i];
  }
  Index needed = size_of(history.order);
  for (double left = allowance; needed > history.informed; --needed) {
    const SiteTerms& terms = plan_.sums[history.sums[0].number][history.order[needed - 1]];
    double rate = 0;
    for (const auto& [tile, share] : tiles) rate += share * peak_of(terms, tile);
    if (rate > left / static_cast<double>(needed)) {
      rate = 0;
      for (const Weighted& term : terms) {
        for (Index i = 0; i < size_of(window.cells); ++i) {
          rate += term.weight * window.shares[i] * hazards_(window.cells[i], term.column);
        }
      }
    }
    left -= rate;
    if (!(left > 0)) break;
  }
  return needed;
}

FieldStratum::Window FieldStratum::window_of(Index total, Index tile) const {
  std::vector<std::pair<double, Index>> rates;
  const std::vector<SiteTerms>& sum = plan_.sums[plan_.totals[total]];
  for (Index site = 0; site < size_of(sum); ++site) {
    const double rate = tile_masses_[tile] * peak_of(sum[site], tile);
    if (rate > 0) rates.emplace_back(rate, site);
  }
  std::sort(rates.begin(), rates.end());
  Window window;
  double left = setting_.allowance * seen_scales_[total] / static_cast<double>(tiles_);
  for (const auto& [rate, site] : rates) {
    left -= rate;
    if (!(left > 0)) window.sites.push_back(site);
  }
  std::sort(window.sites.begin(), window.sites.end());
  for (Index cell = tile * kTileCells; cell < (tile + 1) * kTileCells; ++cell) {
    const bool is_real = setting_.layout.cell_origins[cells_.begin + cell] >= 0;
    if (is_real && !window.sites.empty()) window.cells.push_back(cell);
  }
  return window;
}

FieldStratum::Rows FieldStratum::rows_of(const Window& window, const std::vector<CountedSum>& sums,
                                         const std::vector<RankedDetection>& detections) const {
  Rows rows;
  rows.terms.reserve(sums.size() * window.sites.size() + detections.size());
  for (const CountedSum& sum : sums) {
    rows.sums.push_back({size_of(rows.terms), 0, size_of(window.sites), sum.count});
    for (const Index site : window.sites) rows.terms.push_back(&plan_.sums[sum.number][site]);
  }
  for (const RankedDetection& found : detections) {
    if (found.saturation.empty()) continue;
    rows.sums.push_back({size_of(rows.terms), found.rank, 1, found.count});
    rows.terms.push_back(&found.saturation);
  }
  rows.hazards = Matrix(size_of(window.cells), size_of(rows.terms));
  for (Index row = 0; row < rows.hazards.columns(); ++row) {
    double* out = &rows.hazards(0, row);
    for (const auto [column, weight] : *rows.terms[row]) {
      const double* table = hazards_.data() + column * cells_.size();
      for (const Index cell : window.cells) *out++ += weight * table[cell];
      out -= rows.hazards.rows();
    }
  }
  return rows;
}

// Given the field, a centre is known to about the spread over the root of the detections. A lattice
// of 1.45 times that sums a normal density to 2e-4.
Subsamples FieldStratum::split(const Sample& sample, const Window& window,
                               double detections) const {
  const double coarseness = std::pow(1.45 * plan_.spread / cell_side_, 2) / detections;
  const Index count = colours_for(coarseness, sample.multipliers.rows());
  std::vector<Index> colours(window.cells.size());
  for (Index i = 0; i < size_of(colours); ++i) {
    const auto [column, row] = squares_[window.cells[i]];
    colours[i] = colour_of(column, row, count);
  }
  return {sample, colours, count};
}

// The chance of being seen is about as smooth as the centre of an animal that was seen once.
Subsamples FieldStratum::tile_samples(const Window& window, const Rows& rows) const {
  const Matrix& all = prior_.multipliers->value;
  Matrix own(all.rows(), size_of(window.sites));
  for (Index j = 0; j < own.columns(); ++j) {
    std::copy_n(all.data() + window.sites[j] * all.rows(), all.rows(), &own(0, j));
  }
  return split({own, prior_.log_weights->value, rows.hazards, rows.sums}, window, 1);
}

void FieldStratum::integrate_history(Index history) {
  Window& window = windows_[history] = window_of(plan_.histories[history]);
  const Animal animal(*this, history, false);
  window.log_means = animal.split(*this).log_means(*setting_.sums);
  for (Index i = 0; i < size_of(window.cells); ++i) {
    window.shares[i] = animal.evidence.scores->value(i, 0) + window.log_means[i];
  }
  window.value = normalise(setting_.kernels, window.shares);
}

// A tile's `shares` are its cells' weights, times their chances of being seen.
void FieldStratum::integrate_tile(Index item) {
  Window& window = windows_[histories_ + item] = window_of(item / tiles_, item % tiles_);
  if (window.cells.empty()) return;
  const Rows rows = rows_of(window, {{plan_.totals[item / tiles_], 1}}, {});
  window.log_means = tile_samples(window, rows).log_means(*setting_.sums);
  for (Index i = 0; i < size_of(window.cells); ++i) {
    const double weight = std::exp(setting_.log_weights[cells_.begin + window.cells[i]]);
    window.shares.push_back(-weight * std::expm1(std::min(window.log_means[i], 0.0)));
    window.value += window.shares.back();
  }
}

void FieldStratum::integrate(const Parameters& parameters, Monitor& monitor, Integrals& out) {
  tabulate(parameters);
  const Index items = size_of(windows_);
  const Index at_once = std::max(kItemsAtOnce, kItemsAtOnce * 1024 / setting_.normals.rows());
  for (Index first = 0; first < items; first += at_once) {
    monitor.poll();
    parallel_for(std::min(at_once, items - first), setting_.threads, 1, [&](Index i) {
      const Index item = first + i;
      item < histories_ ? integrate_history(item) : integrate_tile(item - histories_);
    });
  }
  for (Index item = 0; item < items; ++item) {
    const double value = windows_[item].value;
    if (item < histories_) out.log_sums[plan_.region.histories.begin + item] = value;
    if (item >= histories_)
      out.seen[plan_.region.totals.begin + (item - histories_) / tiles_] += value;
  }
  out.masses.push_back(std::accumulate(tile_masses_.begin(), tile_masses_.end(), 0.0));
}

FieldStratum::WindowAdjoints FieldStratum::reverse_history(Index history, double adjoint) const {
  Animal animal(*this, history, true);
  const Window& window = animal.window;
  const Vector by_cells = add_scaled(Vector(window.shares.size()), adjoint, window.shares);
  SampleAdjoints by = animal.split(*this).reverse(*setting_.sums, window.log_means, by_cells);
  Evidence& inputs = animal.evidence;
  animal.draws.multipliers->held = std::move(by.multipliers);
  animal.draws.log_weights->held = std::move(by.log_weights);
  inputs.hazards->held = std::move(by.hazards);
  inputs.scores->held = column_of(by_cells);
  animal.tape.reverse();
  return {std::move(animal.rows.terms),        std::move(inputs.hazards->adjoint()),
          std::move(inputs.scores->adjoint()), std::move(inputs.covariance->adjoint()),
          std::move(inputs.means->adjoint()),  {}};
}

FieldStratum::WindowAdjoints FieldStratum::reverse_tile(Index item, double adjoint) const {
  const Window& window = windows_[histories_ + item];
  if (window.cells.empty()) return {};
  Vector by_cells;
  for (Index i = 0; i < size_of(window.cells); ++i) {
    const double log_weight = setting_.log_weights[cells_.begin + window.cells[i]];
    by_cells.push_back(-adjoint * std::exp(log_weight + window.log_means[i]));
  }
  Rows rows = rows_of(window, {{plan_.totals[item / tiles_], 1}}, {});
  SampleAdjoints by =
      tile_samples(window, rows).reverse(*setting_.sums, window.log_means, by_cells);
  return {std::move(rows.terms),
          std::move(by.hazards),
          column_of(add_scaled(Vector(by_cells.size()), adjoint, window.shares)),
          {},
          {},
          std::move(by.multipliers)};
}

// The field's derivatives gather in the inputs of the prior's tape.
void FieldStratum::add_adjoints(Index item, const WindowAdjoints& own, FieldAdjoints& by) {
  const Window& window = windows_[item];
  const Index cells = size_of(window.cells), sites = size_of(window.sites);
  for (Index row = 0; row < size_of(own.terms); ++row) {
    for (const auto [column, weight] : *own.terms[row]) {
      for (Index i = 0; i < cells; ++i) {
        const Index cell = window.cells[i];
        by_logs_(cell, column) += own.hazards(i, row) * weight * hazards_(cell, column);
      }
    }
  }
  for (Index i = 0; i < cells; ++i)
    by.log_weights[cells_.begin + window.cells[i]] += own.scores(i, 0);
  if (item >= histories_) {
    Matrix& sum = prior_.multipliers->adjoint();
    for (Index j = 0; j < own.multipliers.columns(); ++j) {
      for (Index i = 0; i < sum.rows(); ++i) sum(i, window.sites[j]) += own.multipliers(i, j);
    }
    return;
  }
  for (const RankedDetection& found : plan_.histories[item].detections) {
    for (Index i = 0; i < cells; ++i) {
      by_logs_(window.cells[i], found.column) += found.count * own.scores(i, 0);
    }
  }
  Matrix& sum = prior_covariance_->adjoint();
  for (Index j = 0; j < sites; ++j) {
    prior_means_->adjoint()(window.sites[j], 0) += own.means(j, 0);
    for (Index i = 0; i < sites; ++i) sum(window.sites[i], window.sites[j]) += own.covariance(i, j);
  }
}

void FieldStratum::differentiate(const Parameters& parameters, const Adjoints& adjoints,
                                 Monitor& monitor, FieldAdjoints& by,
                                 std::vector<SetGradient>& by_sets) {
  if (plan_.sites.empty()) return;
  // A fitted resistance differentiates one point several times, and a tape is reversed only once.
  if (size_of(prior_covariance_->held) > 0) tabulate(parameters);
  by_logs_ = Matrix(hazards_.rows(), hazards_.columns());
  const Region& region = plan_.region;
  const Index at_once =
      std::max<Index>(kItemsAtOnce * 128 / setting_.normals.rows(), setting_.threads);
  for (Index first = 0; first < size_of(windows_); first += at_once) {
    monitor.poll();
    std::vector<WindowAdjoints> parts(std::min(at_once, size_of(windows_) - first));
    parallel_for(size_of(parts), setting_.threads, 1, [&](Index i) {
      const Index item = first + i, tile = item - histories_;
      parts[i] = tile < 0 ? reverse_history(item, adjoints.log_sums[region.histories.begin + item])
                          : reverse_tile(tile, adjoints.seen[region.totals.begin + tile / tiles_]);
    });
    for (Index i = 0; i < size_of(parts); ++i) add_adjoints(first + i, parts[i], by);
  }
  prior_tape_->reverse();
  for (Index column = 0; column < by_logs_.columns(); ++column) {
    setting_.kernels.differentiate(setting_.args, run_of(parameters, column),
                                   view_of(std::as_const(by_logs_)),
                                   by_sets[plan_.columns[column].set]);
  }
  const Matrix& sum = prior_covariance_->adjoint();
  const auto along = [&](const Matrix& x) {
    return std::inner_product(x.data(), x.data() + size_of(x), sum.data(), 0.0);
  };
  const Matrix& by_means = prior_means_->adjoint();
  by.sd +=
      2 * along(covariance_) -
      setting_.variance * std::accumulate(by_means.data(), by_means.data() + by_means.rows(), 0.0);
  // A correlation's derivative is a five-point difference, which is good to 1e-12.
  constexpr double kStep = 1e-3;
  const auto across = [&](double step) {
    return along(correlations(setting_.range * std::exp(step))) -
           along(correlations(setting_.range * std::exp(-step)));
  };
  by.range += setting_.variance * (8 * across(kStep) - across(2 * kStep)) / (12 * kStep);
}

CellReader::Tiles FieldStratum::centre_posterior(Index history) const {
  const Window& window = windows_[history - plan_.region.histories.begin];
  CellReader::Tiles tiles;
  for (Index i = 0; i < size_of(window.cells); ++i) {
    const Index tile = plan_.region.tiles.begin + window.cells[i] / kTileCells;
    if (tiles.empty() || tiles.back().first != tile) tiles.emplace_back(tile, kTileCells);
    tiles.back().second[window.cells[i] % kTileCells] = window.shares[i];
  }
  return tiles;
}

void FieldStratum::seen_by_cell(Index total, Index tile, HostView<double> seen) const {
  const Region& region = plan_.region;
  const Window& window =
      windows_[histories_ + (total - region.totals.begin) * tiles_ + tile - region.tiles.begin];
  for (Index i = 0; i < kTileCells; ++i) seen[i] = 0;
  for (Index i = 0; i < size_of(window.cells); ++i) {
    seen[window.cells[i] % kTileCells] = window.shares[i];
  }
}

// Between the detectors each draw is kriged. With B the covariance times the inverse of L', the
// field there has the mean B z - variance / 2 and the variance `variance` - |B|^2. This gives B.
Matrix FieldStratum::kriging_weights(const Window& window, const Matrix& inverse_root,
                                     Index tile) const {
  const LayoutArrays<Owned>& arrays = setting_.layout.arrays;
  Matrix covariance(kTileCells, inverse_root.rows());
  Matrix weights = covariance;
  for (Index i = 0; i < size_of(covariance); ++i) {
    const Site& site = plan_.sites[window.sites[i / kTileCells]];
    const Index cell = tile * kTileCells + i % kTileCells;
    const double distance = std::hypot(arrays.cell_x[cell] - site.x, arrays.cell_y[cell] - site.y);
    covariance.data()[i] = setting_.variance * (1 - kOwnShare) *
                           spatial::correlation(setting_.covariance, distance, setting_.range);
  }
  add_product(setting_.kernels, covariance, inverse_root, Turn::kSecond, weights);
  return weights;
}

Vector FieldStratum::space_use(const Parameters& parameters, Index history) const {
  const Animal animal(*this, history - plan_.region.histories.begin, false);
  const Window& window = animal.window;
  const Kernels& kernels = setting_.kernels;
  const Matrix inverse = invert_lower_triangular(animal.draws.root->value);
  const Subsamples samples = animal.split(*this);
  std::vector<Matrix> weights(tiles_);
  Vector use(cells_.size());
  for (const Subsamples::Part& part : samples.parts()) {
    const Matrix normals = effects::rows_of(animal.draws.normals->value, part.draws);
    Whereabouts whereabouts;
    for (const Index i : part.cells) whereabouts.cells.push_back(cells_.begin + window.cells[i]);
    whereabouts.shares =
        draw_shares(kernels, samples.sample(part), values_at(window.log_means, part.cells),
                    values_at(window.shares, part.cells));
    whereabouts.multipliers = [&](Index tile) {
      Matrix& own = weights[tile - plan_.region.tiles.begin];
      if (size_of(own) == 0) own = kriging_weights(window, inverse, tile);
      Vector explained(kTileCells);
      for (Index i = 0; i < size_of(own); ++i)
        explained[i % kTileCells] += own.data()[i] * own.data()[i];
      Matrix field(kTileCells, normals.rows());
      for (Index i = 0; i < size_of(field); ++i) field.data()[i] = -explained[i % kTileCells] / 2;
      add_product(kernels, own, normals, Turn::kSecond, field);
      kernels.exponentiate(view_of(field));
      return field;
    };
    use = add_scaled(
        std::move(use), 1,
        use_of(setting_.layout, kernels, setting_.shape, parameters, history, whereabouts));
  }
  return use;
}

}  // namespace gannet::scr::effects
