#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "infer/sampling.hpp"

namespace gannet::infer {

// The windowed warm-up of NUTS: the step size by dual averaging, and a dense metric from the draws
// of windows that double in length. The first and last iterations tune the step size alone.
class Adaptation {
 public:
  Adaptation(Index dimension, Index warmup, double target_acceptance)
      : warmup_(warmup),
        target_acceptance_(target_acceptance),
        step_size_(std::pow(static_cast<double>(dimension), -0.25)),  // suits a standard normal
        moments_(Moments::standard(dimension)),
        window_{kOpening, kOpening + kFirstWindow},
        last_window_end_(warmup - kClosing) {
    restart_averaging();
  }

  double step_size() const { return step_size_; }
  const Matrix& metric() const { return moments_.root; }

  // Call after each iteration of the warm-up.
  void learn(Index iteration, const Vector& point, double acceptance) {
    learn_step_size(acceptance);
    learn_metric(iteration, point);
    if (iteration + 1 == warmup_) step_size_ = std::exp(mean_log_step_);
  }

  template <typename Archive>
  void visit(Archive& archive) {
    for (double* value : {&step_size_, &updates_, &mean_shortfall_, &log_anchor_, &mean_log_step_})
      archive(*value);
    archive(moments_.mean);
    archive(moments_.root);
    archive(window_.begin);
    archive(window_.end);
    archive.points(window_points_, size_of(moments_.mean));
  }

 private:
  static constexpr Index kFirstWindow = 40;
  static constexpr Index kOpening = 25;
  static constexpr Index kClosing = 75;

  void restart_averaging() {
    updates_ = mean_shortfall_ = 0;
    mean_log_step_ = std::log(step_size_);
    log_anchor_ = std::log(2 * step_size_);
  }

  // Dual averaging (Hoffman and Gelman 2014), with gamma doubled since the start is already close.
  void learn_step_size(double acceptance) {
    updates_ += 1;
    mean_shortfall_ += (target_acceptance_ - acceptance - mean_shortfall_) / (updates_ + 10);
    const double log_step = log_anchor_ - mean_shortfall_ * std::sqrt(updates_) / 0.1;
    mean_log_step_ += (log_step - mean_log_step_) * std::pow(updates_, -0.75);
    step_size_ = std::exp(log_step);
  }

  void learn_metric(Index iteration, const Vector& point) {
    if (iteration < window_.begin || window_.end > last_window_end_) return;
    window_points_.push_back(point);
    if (iteration + 1 < window_.end) return;
    const auto count = static_cast<double>(window_points_.size());
    moments_ = update_moments(moments_, window_points_, Vector(window_points_.size(), 1 / count),
                              count / 2);
    window_points_.clear();
    step_size_ = std::exp(mean_log_step_);
    restart_averaging();
    // A window takes all that is left when its own successor would not fit.
    const Index length = 2 * window_.size();
    const bool is_last = window_.end + 3 * length > last_window_end_;
    const Index end = is_last ? last_window_end_ : window_.end + length;
    window_ = {window_.end, std::max(end, window_.end + kFirstWindow)};
  }

  Index warmup_;
  double target_acceptance_;
  double step_size_;
  double updates_ = 0, mean_shortfall_ = 0, log_anchor_ = 0, mean_log_step_ = 0;

  Moments moments_;
  Range window_;
  Index last_window_end_;
  std::vector<Vector> window_points_;
};

}  // namespace gannet::infer
