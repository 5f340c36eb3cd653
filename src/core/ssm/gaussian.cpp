#include "ssm/gaussian.hpp"

#include "compute/special.hpp"

namespace gannet::ssm {
namespace {

constexpr Index kMostStates = 50;
constexpr Index kMostDraws = 100;

// A count that is nearly certain would otherwise pin its state down.
constexpr double kLeastCountVariance = 0.1;

Values marks_of(Values values) {
  for (Value& value : values) value = mark(value);
  return values;
}

Support support_of(const Model& model, const Node& draw) {
  return model.distributions[static_cast<Index>(draw.number)].family->support;
}

// A guess at the states that are never negative. A wrong one costs only efficiency.
std::vector<bool> positive_states(const Model& model) {
  std::vector<bool> positive;
  const auto is = [&](Index id) { return id < 0 || positive[id]; };
  const auto looks_positive = [&](const Node& node) {
    if (node.op == Op::kConstant) return node.number >= 0;
    if (node.op == Op::kDraw) return support_of(model, node) != Support::kReal;
    if (node.op == Op::kExp || node.op == Op::kAbs || node.op == Op::kSqrt) return true;
    if (node.op == Op::kSubtract || node.op == Op::kLog || node.op == Op::kSin) return false;
    return is(node.a) && is(node.b) && is(node.c);
  };
  for (const Node& node : model.nodes) positive.push_back(looks_positive(node));
  std::vector<bool> states(model.states());
  for (Index i = 0; i < model.states(); ++i)
    states[i] = is(model.initial[i]) && is(model.process[i]);
  return states;
}

// The positive states that each step multiplies by an exponential, or draws as one.
std::vector<bool> logged_states(const Model& model) {
  std::vector<bool> factors;
  const auto is_zero = [&](Index id) {
    return model.nodes[id].op == Op::kConstant && model.nodes[id].number == 0;
  };
  const auto is_factor = [&](const Node& node) -> bool {
    if (node.op == Op::kDraw) return support_of(model, node) == Support::kLogScale;
    if (node.op == Op::kMultiply) return factors[node.a] || factors[node.b];
    if (node.op == Op::kDivide) return factors[node.a];
    if (node.op == Op::kAdd) return is_zero(node.a) && factors[node.b];
    return node.op == Op::kExp;
  };
  for (const Node& node : model.nodes) factors.push_back(is_factor(node));
  std::vector<bool> states = positive_states(model);
  for (Index i = 0; i < model.states(); ++i) {
    states[i] = states[i] && factors[model.process[i]] && !is_zero(model.initial[i]);
  }
  return states;
}

// Whether an exponential lies between the marks and y.
bool has_exponential(Value y, const Values& marks) {
  const Index first = marks.empty() ? y.id + 1 : marks[0].id;
  std::vector<bool> needed(y.id + 1);
  needed.back() = true;
  for (Index id = y.id; id >= first; --id) {
    if (!needed[id]) continue;
    const Node& node = y.graph->nodes()[id];
    if (node.op == Op::kExp) return true;
    for (const Index operand : {node.a, node.b, node.c}) {
      if (operand >= 0) needed[operand] = true;
    }
  }
  return false;
}

LinearMeasurement linear_measurement(const Measurement& measurement, const Values& marks) {
  const Family& family = *measurement.family;
  const bool logged = family.support == Support::kLogScale;
  const auto [mean, own_variance] = family.moments(measurement.arguments);
  const bool is_curved = !logged && has_exponential(mean, marks);
  const Value value = logged ? log_of(measurement.value) : measurement.value;
  Value residual = value - mean;
  Value variance = own_variance;
  Value log_factor = logged ? -value : value.constant(0);
  if (is_curved) {
    // Scaling both keeps the score, and makes a full step the log of datum over mean.
    const Value excess = residual / mean;
    const Value scale = choose(less(0, mean) * less(1e-6, abs_of(excess)),
                               log1p_of(maximum(excess, -0.9)) / excess, 1.0);
    residual = scale * residual;
    variance = maximum(scale * variance, 1e-100);
    log_factor = family.log_density(measurement.arguments, value) +
                 0.5 * (residual * residual / variance + log_of(2 * kPi * variance));
  } else if (family.support == Support::kCount) {
    variance = maximum(variance, kLeastCountVariance);
  }
  Values gradient = differentiate(mean - value, marks);
  for (Value& entry : gradient) {
    if (!entry.is_constant()) entry = choose(measurement.present, entry, 0.0);
  }
  return {choose(measurement.present, residual, 0.0),
          choose(measurement.present, variance, 1.0),
          measurement.present,
          log_factor - log_of(abs_of(measurement.scale)),
          gradient,
          is_curved};
}

// The iterated extended Kalman update: curved observations are linearised again about the result.
Quadratic iterated_update(const Recorder& recorder, const Quadratic& before,
                          Value& log_likelihood) {
  constexpr int kCurvedUpdates = 3;
  Quadratic after = before;
  for (int update = 1;; ++update) {
    std::vector<LinearMeasurement> measurements = linearise_observations(recorder, after.vector);
    Values change = after.vector;
    for (Index i = 0; i < size_of(change); ++i) {
      change[i] = update == 1 ? change[i].constant(0) : change[i] - before.vector[i];
    }
    bool is_curved = false;
    for (LinearMeasurement& measurement : measurements) {
      measurement.residual = add_products(measurement.residual, measurement.gradient, change);
      is_curved = is_curved || measurement.is_curved;
    }
    Value value = log_likelihood;
    after = before;
    kalman_update(measurements, after, value);
    if (is_curved && update < kCurvedUpdates) continue;
    log_likelihood = value;
    return after;
  }
}

}  // namespace

Values map_logged(const Model& model, Op op, Values values) {
  const std::vector<bool> logged = logged_states(model);
  for (Index i = 0; i < size_of(values); ++i) {
    if (logged[i]) values[i] = apply(op, values[i]);
  }
  return values;
}

bool can_approximate(const Model& model) {
  Graph graph;
  const Recorder recorder(model, graph);
  return model.states() <= kMostStates && size_of(model.observations) <= kMostDraws &&
         recorder.count_draws(Stage::kInitial, model.states()) <= kMostDraws &&
         recorder.count_draws(Stage::kProcess, model.states()) <= kMostDraws;
}

LinearStage linearise(const Recorder& recorder, Stage stage, const Values& states,
                      const Values& noises) {
  const Values old = marks_of(states);
  const Values noise = marks_of(noises);
  LinearStage linear;
  Values means;
  const Values before = map_logged(recorder.model(), Op::kExp, old);
  const Values after = recorder.advance(
      stage, before, size_of(states), [&](const Primitive& family, const Values& p) {
        const Moments moments = family.moments(p);
        linear.variances.push_back(maximum(moments.variance, 0));
        linear.count_sizes.push_back(family.support == Support::kCount ? p[0] : Value{});
        means.push_back(moments.mean);
        return moments.mean + noise[means.size() - 1];
      });
  linear.next = map_logged(recorder.model(), Op::kLog, after);
  linear.noise_jacobian.resize(noise.size());
  for (const Value& state : linear.next) {
    linear.state_jacobian.push_back(differentiate(state, old));
    const Values gradient = differentiate(state, noise);
    for (Index j = 0; j < size_of(noise); ++j) linear.noise_jacobian[j].push_back(gradient[j]);
  }
  for (Index j = 0; j < size_of(noise); ++j) {
    linear.mean_gradients.push_back(differentiate(means[j], {noise.begin(), noise.begin() + j}));
  }
  return linear;
}

std::vector<LinearMeasurement> linearise_observations(const Recorder& recorder,
                                                      const Values& states, bool of_coupling) {
  const Values marks = marks_of(states);
  const Model& model = recorder.model();
  std::vector<LinearMeasurement> linear;
  for (const Measurement& measurement :
       of_coupling ? recorder.read(model.coupling, marks)
                   : recorder.read(model.observations, map_logged(model, Op::kExp, marks))) {
    linear.push_back(linear_measurement(measurement, marks));
  }
  return linear;
}

Quadratic Quadratic::unpack(const Values& rows, Index size) {
  Quadratic out{{rows.begin(), rows.begin() + size}, ValueMatrix(size, Values(size))};
  Index next = size;
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j <= i; ++j) out.matrix[i][j] = out.matrix[j][i] = rows[next++];
  }
  return out;
}

Values Quadratic::pack() const {
  Values rows = vector;
  for (Index i = 0; i < size_of(vector); ++i) {
    rows.insert(rows.end(), matrix[i].begin(), matrix[i].begin() + i + 1);
  }
  return rows;
}

Values Quadratic::times(const Values& x) const {
  Values product;
  for (const Values& row : matrix) product.push_back(add_products(x[0].constant(0), row, x));
  return product;
}

void Quadratic::add_outer(Value scale, const Values& x) {
  for (Index i = 0; i < size_of(x); ++i) {
    const Value scaled = scale * x[i];
    for (Index j = 0; j <= i; ++j) {
      matrix[i][j] = matrix[j][i] = multiply_add(scaled, x[j], matrix[i][j]);
    }
  }
}

void Quadratic::transform(const ValueMatrix& rows) {
  ValueMatrix result = matrix;
  for (Index i = 0; i < size_of(rows); ++i) {
    const Values half = times(rows[i]);
    for (Index j = 0; j <= i; ++j) {
      result[i][j] = result[j][i] = add_products(half[0].constant(0), rows[j], half);
    }
  }
  matrix = result;
}

void kalman_update(const std::vector<LinearMeasurement>& measurements, Quadratic& belief,
                   Value& log_likelihood) {
  const Value zero = log_likelihood.constant(0);
  Values change(belief.vector.size(), zero);
  for (const LinearMeasurement& measurement : measurements) {
    const Values covariance = belief.times(measurement.gradient);
    const Value variance = add_products(measurement.variance, measurement.gradient, covariance);
    const Value precision = measurement.present / variance;
    const Value residual = measurement.residual - add_products(zero, measurement.gradient, change);
    const Value step = precision * residual;
    for (Index i = 0; i < size_of(change); ++i)
      change[i] = multiply_add(step, covariance[i], change[i]);
    belief.add_outer(-precision, covariance);
    const Value value =
        measurement.log_factor - 0.5 * (step * residual + log_of(2 * kPi * variance));
    log_likelihood = log_likelihood + choose(measurement.present, value, 0.0);
  }
  for (Index i = 0; i < size_of(change); ++i) belief.vector[i] = belief.vector[i] + change[i];
}

Quadratic kalman_step(const Recorder& recorder, Stage stage, Quadratic belief,
                      Value& log_likelihood) {
  const Index size = size_of(belief.vector);
  const Values noises(recorder.count_draws(stage, size), log_likelihood.constant(0));
  const LinearStage linear = linearise(recorder, stage, belief.vector, noises);
  belief.vector = linear.next;
  belief.transform(linear.state_jacobian);
  for (Index j = 0; j < size_of(noises); ++j) {
    belief.add_outer(linear.variances[j], linear.noise_jacobian[j]);
  }
  belief = iterated_update(recorder, belief, log_likelihood);
  // A linear update can overshoot zero, beyond which a population's arithmetic fails.
  const std::vector<bool> positive = positive_states(recorder.model());
  const std::vector<bool> logged = logged_states(recorder.model());
  for (Index i = 0; i < size; ++i) {
    if (!positive[i] || logged[i]) continue;
    belief.vector[i] = choose(less(0, linear.next[i]),
                              maximum(belief.vector[i], 0.1 * linear.next[i]), belief.vector[i]);
  }
  return belief;
}

}  // namespace gannet::ssm
