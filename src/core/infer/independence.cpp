#include "infer/independence.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "compute/archive.hpp"

namespace gannet::infer {
namespace {

constexpr Index kBatch = 256;

struct Chain {
  Vector point;
  Evaluation evaluation;
  // The proposals of the current half of the warm-up.
  std::vector<Vector> proposed;
  Vector log_weights;
};

class Independence final : public Sampler {
 public:
  Independence(LogDensity& density, const Schedule& schedule)
      : density_(density),
        schedule_(schedule),
        // Tails as heavy in many dimensions as in few would waste most proposals.
        proposal_(Moments::standard(density.dimension()),
                  5 + static_cast<double>(density.dimension())),
        chains_(schedule.chains, {Vector(density.dimension()), evaluate_mode(density), {}, {}}) {}

  Segment advance(Index iterations, Monitor& monitor) override {
    Segment made{Chains(chains_.size()), Chains(chains_.size())};
    for (const Index end : {schedule_.warmup / 2, schedule_.warmup}) {
      if (iteration_ >= end) continue;
      run(std::min(end, iterations), made, monitor);
      if (iteration_ == end) refine();
    }
    run(iterations, made, monitor);
    return made;
  }

  std::vector<Vector> save() override {
    std::vector<Vector> states;
    Moments moments = proposal_.moments();
    for (Chain& chain : chains_) {
      StateWriter writer;
      visit(writer, chain, moments);
      states.push_back(writer.values());
    }
    return states;
  }

  void restore(const std::vector<Vector>& states, Index iterations) override {
    require_saved(states.size() == chains_.size());
    Moments moments = proposal_.moments();
    for (Index c = 0; c < size_of(chains_); ++c) {
      StateReader reader(states[c]);
      visit(reader, chains_[c], moments);
      reader.finish();
      require_saved(iteration_ == iterations &&
                    chains_[c].proposed.size() == chains_[0].proposed.size());
    }
    for (Index i = 0; i < density_.dimension(); ++i) require_saved(moments.root(i, i) > 0);
    proposal_ = Student(std::move(moments), proposal_.degrees());
  }

 private:
  template <typename Archive>
  void visit(Archive& archive, Chain& chain, Moments& moments) {
    archive(iteration_);
    archive(moments.mean);
    archive(moments.root);
    archive(chain.point);
    archive(chain.evaluation.value);
    archive.unchecked(chain.evaluation.derived);
    archive.points(chain.proposed, density_.dimension());
    chain.log_weights.resize(chain.proposed.size());
    archive.unchecked(chain.log_weights);
  }

  RandomStream stream(Purpose purpose, Index c, Index iteration) const {
    return {schedule_.seed, purpose, schedule_.first_chain + c, iteration};
  }

  // With the proposal as it is.
  void run(Index iterations, Segment& made, Monitor& monitor) {
    while (iteration_ < iterations) {
      const Index count =
          std::min(iterations - iteration_, std::max<Index>(kBatch / schedule_.chains, 1));
      std::vector<Vector> points;
      for (Index i = 0; i < schedule_.chains * count; ++i) {
        RandomStream random = stream(Purpose::kProposal, i / count, iteration_ + i % count);
        const Vector normals = standard_normals(density_.dimension(), random);
        points.push_back(
            proposal_.variate(normals, random.chi_squared(static_cast<int>(proposal_.degrees()))));
      }
      const std::vector<Evaluation> results = density_.evaluate(points, Need::kValue);
      for (Index c = 0; c < schedule_.chains; ++c) {
        follow(c, {points.begin() + c * count, points.begin() + (c + 1) * count},
               &results[c * count], made);
      }
      iteration_ += count;
      monitor.progress(iteration_, iterations);
    }
  }

  // Takes one chain through its proposals.
  void follow(Index c, const std::vector<Vector>& points, const Evaluation* results,
              Segment& made) {
    Chain& chain = chains_[c];
    Vector log_weights = proposal_.log_kernels(points);
    Vector uniforms;
    for (Index i = 0; i < size_of(points); ++i) {
      log_weights[i] = results[i].value - log_weights[i];
      uniforms.push_back(stream(Purpose::kAcceptance, c, iteration_ + i).uniform());
    }
    const std::vector<bool> accepted = accept_in_turn(
        chain.evaluation.value - proposal_.log_kernels({chain.point})[0], log_weights, uniforms);
    for (Index i = 0; i < size_of(points); ++i) {
      if (iteration_ < schedule_.warmup) {
        chain.proposed.push_back(points[i]);
        chain.log_weights.push_back(log_weights[i]);
      }
      if (accepted[i]) {
        chain.point = points[i];
        chain.evaluation = results[i];
      }
      if (schedule_.keeps(iteration_ + i)) made.draws[c].push_back(chain.evaluation.derived);
      made.diagnostics[c].push_back({log_weights[i], accepted[i] ? 1.0 : 0.0});
    }
  }

  // Matches the proposal's moments to the self-normalised importance sample of all chains.
  void refine() {
    std::vector<Vector> points;
    Vector weights;
    for (Index i = 0; i < size_of(chains_[0].proposed); ++i) {
      for (Chain& chain : chains_) {
        points.push_back(std::move(chain.proposed[i]));
        weights.push_back(chain.log_weights[i]);
      }
    }
    for (Chain& chain : chains_) chain = {chain.point, chain.evaluation, {}, {}};
    const double top = *std::max_element(weights.begin(), weights.end());
    for (double& weight : weights) weight = top == -kInfinity ? 0 : std::exp(weight - top);
    const double sum = std::max(1.0, std::accumulate(weights.begin(), weights.end(), 0.0));
    for (double& weight : weights) weight /= sum;
    const double effective_size = top == -kInfinity ? 0 : 1 / dot(weights, weights);
    proposal_ = Student(update_moments(proposal_.moments(), points, weights, effective_size),
                        proposal_.degrees());
  }

  LogDensity& density_;
  Schedule schedule_;
  Student proposal_;
  std::vector<Chain> chains_;
  Index iteration_ = 0;
};

}  // namespace

Student::Student(Moments moments, double degrees)
    : moments_(std::move(moments)),
      inverse_root_(invert_lower_triangular(moments_.root)),
      degrees_(degrees) {}

Vector Student::variate(const Vector& normals, double chi_squared) const {
  return add_scaled(moments_.mean, std::sqrt(degrees_ / chi_squared),
                    multiply(moments_.root, normals));
}

Vector Student::log_kernels(const std::vector<Vector>& points) const {
  const Index size = size_of(moments_.mean);
  Vector values, z;
  for (const Vector& point : points) {
    z.assign(size, 0);
    for (Index j = 0; j < size; ++j) {
      const double offset = point[j] - moments_.mean[j];
      for (Index i = j; i < size; ++i) z[i] += inverse_root_(i, j) * offset;
    }
    values.push_back(-0.5 * (degrees_ + static_cast<double>(size)) *
                     std::log1p(dot(z, z) / degrees_));
  }
  return values;
}

std::vector<bool> accept_in_turn(double current_log_weight, const Vector& log_weights,
                                 const Vector& uniforms) {
  std::vector<bool> accepted(log_weights.size());
  for (Index i = 0; i < size_of(log_weights); ++i) {
    accepted[i] = std::log(uniforms[i]) < log_weights[i] - current_log_weight;
    if (accepted[i]) current_log_weight = log_weights[i];
  }
  return accepted;
}

std::unique_ptr<Sampler> make_independence(LogDensity& density, const Schedule& schedule) {
  return std::make_unique<Independence>(density, schedule);
}

}  // namespace gannet::infer
