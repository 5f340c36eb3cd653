#include "scr/marks/fields.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "compute/require.hpp"
#include "compute/special.hpp"
#include "compute/threads.hpp"

namespace gannet::scr {
namespace {

// The distinct values of one coordinate, and where each point is among them.
struct Axis {
  explicit Axis(const Vector& given) : values(given) {
    std::sort(values.begin(), values.end());
    values.erase(std::unique(values.begin(), values.end()), values.end());
    for (const double value : given) {
      places.push_back(std::lower_bound(values.begin(), values.end(), value) - values.begin());
    }
  }

  Vector values;
  std::vector<Index> places;
};

// A half-normal from each of `from` (rows) to each of `to`, or its derivative by log sigma.
Matrix axis_kernel(const Axis& from, const Axis& to, double sigma, bool is_derivative = false) {
  constexpr double kDeepest = 150;  // keeps products clear of subnormal numbers, which are slow
  Matrix kernel(size_of(from.values), size_of(to.values));
  for (Index j = 0; j < kernel.columns(); ++j) {
    for (Index i = 0; i < kernel.rows(); ++i) {
      const double gap = (from.values[i] - to.values[j]) / sigma;
      if (gap * gap > kDeepest) continue;
      kernel(i, j) = std::exp(-0.5 * gap * gap) * (is_derivative ? gap * gap - 1 : 1);
    }
  }
  return kernel;
}

// The pixels' weights, averaged round each cell by a half-normal, along x and then along y.
class Availability {
 public:
  Availability(const Stratum& stratum, const Resources& map, const Backend& backend)
      : map_(map), cell_x_(stratum.cell_x), cell_y_(stratum.cell_y), x_(map.x), y_(map.y) {
    const Index side = std::max(size_of(cell_x_.values), size_of(x_.values)) +
                       std::max(size_of(cell_y_.values), size_of(y_.values));
    check_memory(side * side * Index{2 * sizeof(double)} * backend.threads, backend);
  }

  // By cell. Nothing if the weights are too extreme.
  std::optional<Vector> at(const Vector& coefficients, double sigma) const {
    const Vector weights = weights_at(coefficients, sigma);
    if (!(largest_magnitude(weights) < 1e100)) return std::nullopt;
    const Matrix sums = multiply(multiply(axis_kernel(cell_x_, x_, sigma), spread(weights, x_, y_)),
                                 axis_kernel(y_, cell_y_, sigma));
    return gather(sums, cell_x_, cell_y_);
  }

  // From the adjoints of at(), those of the coefficients and then that of log sigma.
  Vector reverse(const Vector& coefficients, double sigma, const Vector& adjoints) const {
    const Matrix by_cell = spread(adjoints, cell_x_, cell_y_);
    const Matrix down = axis_kernel(cell_y_, y_, sigma);
    const Matrix across = multiply(axis_kernel(x_, cell_x_, sigma), by_cell);
    const auto by_pixel = [&](const Matrix& a, const Matrix& b) {
      return gather(multiply(a, b), x_, y_);
    };
    Vector weights = weights_at(coefficients, sigma);
    const double by_sigma =
        dot(weights, by_pixel(across, axis_kernel(cell_y_, y_, sigma, true))) +
        dot(weights, by_pixel(multiply(axis_kernel(x_, cell_x_, sigma, true), by_cell), down));
    const Vector by_weight = by_pixel(across, down);
    for (Index i = 0; i < size_of(weights); ++i) weights[i] *= by_weight[i];
    Vector gradient = multiply_transposed(map_.covariates, weights);
    gradient.push_back(by_sigma);
    return gradient;
  }

 private:
  Vector weights_at(const Vector& coefficients, double sigma) const {
    Vector weights = multiply(map_.covariates, coefficients);
    const double scale = map_.pixel_area / (2 * kPi * sigma * sigma);
    for (double& weight : weights) weight = scale * std::exp(weight);
    return weights;
  }

  static Matrix spread(const Vector& values, const Axis& x, const Axis& y) {
    Matrix lattice(size_of(x.values), size_of(y.values));
    for (Index i = 0; i < size_of(values); ++i) lattice(x.places[i], y.places[i]) += values[i];
    return lattice;
  }

  static Vector gather(const Matrix& lattice, const Axis& x, const Axis& y) {
    Vector values(x.places.size());
    for (Index i = 0; i < size_of(values); ++i) values[i] = lattice(x.places[i], y.places[i]);
    return values;
  }

  const Resources& map_;
  Axis cell_x_, cell_y_, x_, y_;
};

class MarkFields final : public Submodel {
 public:
  MarkFields(const MeshTerm& term, const Backend& backend)
      : term_(term),
        strata_(term.model().survey.strata),
        marks_(term.model().marks->strata),
        threads_(usable_threads(backend.threads)),
        availabilities_(strata_.size()) {
    for (Index s = 0; s < size_of(strata_); ++s) {
      if (marks_[s].selection_fields.empty()) continue;
      availabilities_[s] = std::make_unique<Availability>(strata_[s], marks_[s].resources, backend);
    }
  }

  void forward(MeshBatch& batch) override {
    std::vector<int> possible(batch.possible.begin(), batch.possible.end());
    parallel_for(batch.size(), threads_, 1, [&](Index member) {
      if (!fill(batch.predictors[member], batch.parameters[member])) possible[member] = 0;
    });
    batch.possible.assign(possible.begin(), possible.end());
  }

  void reverse(MeshBatch& batch) override {
    parallel_for(batch.size(), threads_, 1, [&](Index member) {
      if (!batch.possible[member]) return;
      reverse_member(batch.predictors[member], batch.parameters[member], batch.gradients[member],
                     batch.predictor_gradients[member]);
    });
  }

 private:
  Vector selection(const Vector& predictors) const {
    return slice(predictors, term_.runs().selection.begin, term_.runs().selection.size());
  }

  Index sigma_of(const SelectionField& own) const { return term_.runs().sigma.begin + own.set; }

  const Index* origins(Index s) const {
    const Layout& layout = term_.layout();
    return &layout.cell_origins[layout.arrays.regions[s].blocks.begin * kBlockCells];
  }

  GivenField laid_out(Index s, Index field, const Vector& by_cell) const {
    GivenField given{s, field,
                     Vector(term_.layout().arrays.regions[s].blocks.size() * kBlockCells)};
    for (Index i = 0; i < size_of(by_cell); ++i) given.values[i] = by_cell[origins(s)[i]];
    return given;
  }

  Vector by_cell(Index s, const Vector& tiled) const {
    Vector values(strata_[s].cell_x.size());
    for (Index i = 0; i < size_of(values); ++i) values[origins(s)[i]] = tiled[i];
    return values;
  }

  // Every member has every field, even at a point that is impossible.
  bool fill(const Vector& predictors, Parameters& parameters) const {
    bool possible = true;
    for (Index s = 0; s < size_of(strata_); ++s) {
      const Index cells = size_of(strata_[s].cell_x);
      for (const CentreField& own : marks_[s].centre_fields) {
        Vector field = parameters.surface.empty()
                           ? Vector(cells)
                           : multiply(strata_[s].surface, parameters.surface);
        field = add_scaled(std::move(field), -1, own.log_weights);
        // Each history with this field is divided by another, so a constant cancels.
        const double least = *std::min_element(field.begin(), field.end());
        for (double& value : field) value -= least;
        parameters.given.push_back(laid_out(s, own.field, field));
      }
      for (const SelectionField& own : marks_[s].selection_fields) {
        const std::optional<Vector> found =
            availabilities_[s]->at(selection(predictors), std::exp(predictors[sigma_of(own)]));
        possible = possible && found && all_finite(*found);
        Vector field = possible ? found.value_or(Vector()) : Vector(cells);
        for (double& value : field) value = std::log1p(value / kLeastAvailability);
        parameters.given.push_back(laid_out(s, own.field, field));
      }
    }
    return possible;
  }

  void reverse_member(const Vector& predictors, const Parameters& parameters, Gradient& gradient,
                      Vector& by) const {
    Index next = 0;
    for (Index s = 0; s < size_of(strata_); ++s) {
      for (Index i = 0; i < size_of(marks_[s].centre_fields); ++i, ++next) {
        if (gradient.surface.empty()) continue;
        gradient.surface =
            add_scaled(std::move(gradient.surface), 1,
                       multiply_transposed(strata_[s].surface, by_cell(s, gradient.given[next])));
      }
      for (const SelectionField& own : marks_[s].selection_fields) {
        const Vector& field = parameters.given[next].values;
        Vector& adjoints = gradient.given[next++];
        for (Index i = 0; i < size_of(field); ++i) {
          adjoints[i] *= std::exp(-field[i]) / kLeastAvailability;
        }
        const Vector found = availabilities_[s]->reverse(
            selection(predictors), std::exp(predictors[sigma_of(own)]), by_cell(s, adjoints));
        const Range run = term_.runs().selection;
        for (Index j = 0; j < run.size(); ++j) by[run.begin + j] += found[j];
        by[sigma_of(own)] += found.back();
      }
    }
  }

  const MeshTerm& term_;
  const std::vector<Stratum>& strata_;
  const std::vector<MarkedStratum>& marks_;
  int threads_;
  std::vector<std::unique_ptr<Availability>> availabilities_;  // by stratum
};

}  // namespace

std::unique_ptr<Submodel> make_mark_fields(const MeshTerm& term, const Backend& backend) {
  return std::make_unique<MarkFields>(term, backend);
}

}  // namespace gannet::scr
