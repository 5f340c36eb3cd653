#pragma once
// The HMSC model (Ovaskainen and others 2017). Z = offset + X B + the sum over levels of eta Lambda
// + noise, and each response is observed from its Z. The niches B vary round the traits' prediction
// G T', with covariance Q (x) V.
//
// Species that respond alike to a covariate tend to respond alike to what was not measured. If the
// prior denies that, a factor takes over the covariate. So the niches may be coupled to the
// loadings, which then count as further traits: their mean is G T' + A Lambda.

#include "jsdm/grid_prior.hpp"
#include "jsdm/responses.hpp"
#include "spatial/process.hpp"

namespace gannet::jsdm {

constexpr Index kMostPredictors = 256;

struct GammaPrior {
  double shape = 1, rate = 1;
};

// Of a precision or a size. If `is_lomax`, its inverse v has the density (1 + v / rate)^-(shape +
// 1), which is flat near 0. That is a gamma whose rate is exponential, with mean `rate`.
struct DispersionPrior : GammaPrior {
  bool is_lomax = false;

  double log_ratio(double from, double to) const;  // of the densities of their logs
};

// A loading has precision psi tau. In the multiplicative gamma process (Bhattacharya and Dunson
// 2011), tau is the product of the deltas up to its factor. With exchangeable factors, tau is the
// factor's own delta, each has the first's prior, and a species has one psi for all of them. A
// common level has one factor, on which every species has the loading delta^-1/2 in common units.
struct Level {
  std::vector<Index> unit_of_row;
  Index factors = 0;
  double nu = 3;
  GammaPrior first_delta{50, 1}, later_delta{50, 1};
  spatial::Process process;
  GridPrior ranges, time_ranges;
  bool is_exchangeable = false, is_common = false;

  Index units() const;
  const GammaPrior& delta_prior(Index factor) const {
    return factor == 0 || is_exchangeable ? first_delta : later_delta;
  }

  // A factor's place on both grids is one number, in which the range in space runs faster.
  Index range_count() const { return size_of(ranges.values()) * size_of(time_ranges.values()); }
  spatial::Ranges ranges_at(Index place) const;
  GridPrior::Proposal propose_ranges(Index place, Index units, RandomStream& random) const;
};

// Q = rho C + (1 - rho) I, given by the eigenvectors and eigenvalues of C. Without a tree both are
// empty.
struct Tree {
  Matrix vectors;
  Vector values;
  GridPrior rho;

  bool is_absent() const { return values.empty(); }
};

// The last `count` covariates are the candidates times weights, which have the multiplicative gamma
// prior. Their columns of x are 0.
struct Axes {
  Index count = 0;
  Matrix candidates;
  std::vector<Index> places;  // in the reported niches: of the other covariates, and the candidates
  double nu = 3;
  GammaPrior first_delta, later_delta;
};

// Each group of species has these covariates or lacks them.
struct Selection {
  std::vector<Index> columns;
  std::vector<std::vector<Index>> groups;  // each ascends
  Vector chances;                          // by group, or empty for one that is learned
};

struct Model {
  Responses responses;
  Matrix x, traits;
  Tree tree;
  // These four are of the covariates that no smooth penalises.
  Vector gamma_mean;
  Matrix gamma_precision;
  Matrix v_scale;  // V is inverse Wishart
  double v_degrees = 0;
  // The penalised columns of each smooth. There V is one SD squared, times the identity, and
  // each column of G is normal about 0 with another SD.
  std::vector<std::vector<Index>> smooths;
  double smooth_scale = 1;  // of those SDs' half-normal prior
  Axes axes;
  std::vector<Selection> selections;
  Vector fixed_variances;                   // read only where a family fixes the variance
  std::vector<DispersionPrior> precisions;  // and these where it is estimated
  DispersionPrior size;
  Index classes = 0;  // of every ordinal species
  // Of a beta's precision, which is also weighed by exp(-precision * its species' damping). That
  // stands for the rounding of its shares, which would otherwise pass for precision.
  DispersionPrior share_precision{{}, true};
  Vector share_damping;
  // Of the community's mean of each coefficient of detection, and of the species about it.
  double detection_mean_variance = 1;
  GammaPrior detection_precision;
  std::vector<Level> levels;
  Index learning_sweeps = 0;  // the part of the warm-up in which proposals adapt
  double coupling_sd = 0;     // of each entry of A
  // If some species are standardised, a niche is described after it is multiplied by its scale, and
  // its origin is added to the first coefficient.
  Vector niche_scales, niche_origins;

  Index species() const { return responses.species(); }
  Index covariates() const { return x.columns(); }
  Index first_axis() const { return covariates() - axes.count; }
  Index reported_covariates() const { return first_axis() + axes.candidates.columns(); }
  Index predictors() const;
  Index coupling_of(Index predictor) const {
    return traits.columns() + predictor - covariates();
  }  // in [G, A]
  Index coupled_factors() const { return coupling_sd > 0 ? predictors() - covariates() : 0; }
};

void validate(const Model& model);

// The grid without rho = 1 if C is singular, since the niches then have no density there.
GridPrior rho_prior(const Vector& values, Vector weights, const Vector& eigenvalues);

}  // namespace gannet::jsdm
