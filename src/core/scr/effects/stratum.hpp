#pragma once
// One stratum's integrals over its animals' fields, at one point.

#include <memory>
#include <utility>
#include <vector>

#include "scr/effects/plan.hpp"
#include "scr/effects/proposal.hpp"
#include "scr/effects/space_use.hpp"
#include "scr/effects/subsamples.hpp"

namespace gannet::scr::effects {

// Histories take their normals from a pool, in blocks of so many columns.
constexpr Index kNormalsBlock = 32;

// What all strata share. The last members are those of the point.
struct FieldSetting {
  const Layout& layout;
  ShapeKind shape;
  Kernels kernels;
  std::unique_ptr<DrawSums> sums;
  Index covariance;
  Matrix normals;    // each history takes some of their columns
  double allowance;  // the share of an integral that far cells may hold, and again far sites
  int threads;

  HostArgs args;
  Vector log_weights;  // by cell
  double variance, range;
};

// Derivatives by the logs of the field's SD and range, and of each cell's weight.
struct FieldAdjoints {
  double sd = 0, range = 0;
  Vector log_weights;
};

class FieldStratum {
 public:
  FieldStratum(const FieldSetting& setting, Index stratum, double cell_side,
               const Backend& backend);

  // Sets this stratum's part of `out`.
  void integrate(const Parameters& parameters, Monitor& monitor, Integrals& out);

  void differentiate(const Parameters& parameters, const Adjoints& adjoints, Monitor& monitor,
                     FieldAdjoints& by, std::vector<SetGradient>& by_sets);

  // These take the layout's numbers.
  CellReader::Tiles centre_posterior(Index history) const;
  void seen_by_cell(Index total, Index tile, HostView<double> seen) const;
  Vector space_use(const Parameters& parameters, Index history) const;

 private:
  // The cells and sites that one integral takes. Cells count from the stratum's first.
  struct Window {
    std::vector<Index> cells, sites;
    Vector log_means, shares;  // by those cells
    double value = 0;
  };

  // A window's table of hazards. Each row is a sum of terms.
  struct Rows {
    std::vector<const SiteTerms*> terms;
    std::vector<DrawSum> sums;
    Matrix hazards;
  };

  struct Animal;
  struct WindowAdjoints;

  void tabulate(const Parameters& parameters);
  Matrix correlations(double range) const;
  HazardRun run_of(const Parameters& parameters, Index column) const;

  Vector scores_of(const HistoryPlan& history) const;
  Window window_of(const HistoryPlan& history) const;
  Index sites_needed(const HistoryPlan& history, const Window& window, double allowance) const;
  Window window_of(Index total, Index tile) const;
  double peak_of(const SiteTerms& terms, Index tile) const;
  Rows rows_of(const Window& window, const std::vector<CountedSum>& sums,
               const std::vector<RankedDetection>& detections) const;
  Subsamples split(const Sample& sample, const Window& window, double detections) const;
  Subsamples tile_samples(const Window& window, const Rows& rows) const;
  Matrix kriging_weights(const Window& window, const Matrix& inverse_root, Index tile) const;

  void integrate_history(Index history);
  void integrate_tile(Index item);
  WindowAdjoints reverse_history(Index history, double adjoint) const;
  WindowAdjoints reverse_tile(Index item, double adjoint) const;
  void add_adjoints(Index item, const WindowAdjoints& own, FieldAdjoints& by);

  const FieldSetting& setting_;
  StratumPlan plan_;
  Range cells_;
  Index histories_, tiles_;
  double cell_side_;
  std::vector<std::pair<Index, Index>> squares_;  // each cell's column and row in a lattice
  Matrix distances_, prior_normals_;

  Matrix covariance_;
  Matrix hazards_, logs_, by_logs_;  // cells by columns
  Matrix peaks_;                     // tiles by columns
  Vector tile_masses_, seen_scales_;
  std::unique_ptr<Tape> prior_tape_;
  Tape::Value prior_covariance_ = nullptr, prior_means_ = nullptr;
  FieldDraws prior_{};
  std::vector<Window> windows_;  // the histories', and then each total's by tile
};

}  // namespace gannet::scr::effects
