#include "jsdm/detection.hpp"

#include <algorithm>
#include <cmath>

#include "jsdm/formulas/overrelaxation.hpp"
#include "jsdm/hamiltonian.hpp"
#include "jsdm/species_priors.hpp"
#include "jsdm/steps.hpp"

namespace gannet::jsdm {
namespace {

// As the cells take them: for each species its coefficients plus a step, and then any shift.
Floats stepped(const Detection& detection, Range species, const Matrix& steps) {
  const Index count = detection.coefficients.rows();
  Floats values((count + 1) * species.size());
  for (Index i = 0; i < species.size(); ++i) {
    for (Index a = 0; a <= count; ++a) {
      const double own = a < count ? detection.coefficients(a, species.begin + i) : 0;
      values[a + (count + 1) * i] = static_cast<float>(own + (a < steps.rows() ? steps(a, i) : 0));
    }
  }
  return values;
}

// The runs of consecutive species that have visits.
std::vector<Range> visited_species(const Responses& responses) {
  std::vector<Range> runs;
  for (Index j = 0; j < responses.species(); ++j) {
    if (!responses.family(j).has_visits) continue;
    if (runs.empty() || runs.back().end != j) runs.push_back({j, j});
    ++runs.back().end;
  }
  return runs;
}

// A species that is rarely seen may be rare or hard to see. So its intercept of presence moves with
// its coefficients of detection, as the last dimension.
class DetectionDensity final : public NormalPriorDensity {
 public:
  DetectionDensity(Chain& chain, const SpeciesPriors& priors, Range species)
      : cells_(chain.cells),
        detection_(chain.state.detection),
        species_(species),
        dimension_(size_of(detection_.means) + (chain.community.has_intercept ? 1 : 0)) {
    const Index count = size_of(detection_.means);
    for (Index j = species.begin; j < species.end; ++j) {
      Matrix precision(dimension_, dimension_);
      Vector gradient(dimension_);
      for (Index a = 0; a < count; ++a) {
        precision(a, a) = detection_.precisions[a];
        gradient[a] = precision(a, a) * (detection_.means[a] - detection_.coefficients(a, j));
      }
      if (dimension_ > count) {
        const SpeciesPriors::Scaling own = priors.intercept(j);
        precision(count, count) = own.curvature;
        gradient[count] = own.derivative;
      }
      add_item(precision, gradient, column_of(detection_.information, j), "detection");
    }
  }

  Index dimension() const { return dimension_; }

 private:
  Matrix ask(Query query, const Matrix& steps) {
    return cells_.query_visits(query, species_, stepped(detection_, species_, steps));
  }

  Matrix data_gradient(const Matrix& steps) override {
    const Matrix all = ask(Query::kDerivative, steps);
    Matrix out(dimension_, steps.columns());
    for (Index i = 0; i < out.columns(); ++i)
      std::copy_n(column_of(all, i), dimension_, column_of(out, i));
    return out;
  }

  Vector data_gain(const Matrix& steps) override {
    const Matrix before = ask(Query::kGain, {}), after = ask(Query::kGain, steps);
    Vector gains(steps.columns());
    for (Index i = 0; i < size_of(gains); ++i) gains[i] = after(0, i) - before(0, i);
    return gains;
  }

  Cells& cells_;
  const Detection& detection_;
  Range species_;
  Index dimension_;
};

// The sum over rows of the squared gradient estimates the Fisher information.
void learn_information(Chain& chain, Range species) {
  Detection& detection = chain.state.detection;
  const Matrix found =
      chain.cells.query_visits(Query::kCurvature, species, stepped(detection, species, {}));
  const Index round = chain.state.sweeps / chain.community.hamiltonian_period;
  const double rate = 2.5 / static_cast<double>(round + 3);
  double* learned = column_of(detection.information, species.begin);
  for (Index i = 0; i < found.rows() * found.columns(); ++i)
    learned[i] += rate * (found.data()[i] - learned[i]);
}

// With a tree, one species at a time.
void step_detection(Chain& chain, SpeciesPriors& priors, Range species, RandomStream& random) {
  Matrix& coefficients = chain.state.detection.coefficients;
  const Index count = coefficients.rows();
  const Index together = chain.community.model.tree.is_absent() ? species.size() : 1;
  for (Index first = species.begin; first < species.end; first += together) {
    DetectionDensity density(chain, priors, {first, first + together});
    const Matrix steps =
        hamiltonian_steps(density, density.dimension(), together, random, chain.is_settling());
    for (Index i = 0; i < together; ++i) {
      add_scaled(column_of(coefficients, first + i), 1, column_of(steps, i), count);
      if (steps.rows() > count) priors.shift(chain.state, first + i, steps(count, i));
    }
  }
}

// Gibbs, for the community's mean and precision of each coefficient.
void update_community(Chain& chain, const std::vector<Range>& runs, RandomStream& random) {
  const Model& model = chain.community.model;
  Detection& detection = chain.state.detection;
  for (Index a = 0; a < size_of(detection.means); ++a) {
    double count = 0, sum = 0, squares = 0;
    for (const Range run : runs) {
      for (Index j = run.begin; j < run.end; ++j) {
        count += 1;
        sum += detection.coefficients(a, j);
        squares += detection.coefficients(a, j) * detection.coefficients(a, j);
      }
    }
    double& own = detection.precisions[a];
    const double precision = count * own + 1 / model.detection_mean_variance;
    const double mean = sum * own / precision + random.normal() / std::sqrt(precision);
    squares = std::max(squares - mean * (2 * sum - count * mean), 0.0);
    detection.means[a] = mean;
    own = random.gamma(model.detection_precision.shape + count / 2) /
          (model.detection_precision.rate + squares / 2);
  }
}

}  // namespace

Detection starting_detection(const Responses& responses) {
  const Index count = responses.visits().covariates;
  if (count == 0) return {};
  Detection detection{Matrix(count, responses.species()), Vector(count), Vector(count, 1.0),
                      Matrix(outputs_of(Query::kCurvature, count + 1), responses.species())};
  for (Index j = 0; j < responses.species(); ++j) {
    for (Index a = 0; a <= count; ++a) {
      detection.information(outputs_of(Query::kCurvature, a + 1) - 1, j) =
          static_cast<double>(responses.summary(j).present + 1);
    }
  }
  return detection;
}

bool is_valid(const Detection& detection) {
  return std::all_of(detection.precisions.begin(), detection.precisions.end(),
                     [](double x) { return x > 0; });
}

void load_detection(const Responses& responses, const Detection& detection, Cells& cells) {
  for (const Range run : visited_species(responses))
    cells.query_visits(Query::kTakeStep, run, stepped(detection, run, {}));
}

void update_detection(Chain& chain) {
  const Model& model = chain.community.model;
  if (chain.state.detection.means.empty()) return;
  RandomStream random = chain.stream(Purpose::kCommunity, kDetectionStream);
  chain.cells.start_steps(to_floats(chain.state.coefficients), {});
  SpeciesPriors priors(chain);
  const std::vector<Range> runs = visited_species(model.responses);
  for (const Range run : runs) {
    if (chain.state.sweeps < model.learning_sweeps) learn_information(chain, run);
    step_detection(chain, priors, run, random);
  }
  update_community(chain, runs, random);
  load_detection(model.responses, chain.state.detection, chain.cells);
}

}  // namespace gannet::jsdm
