#include "infer/adaptation.hpp"

#include <algorithm>
#include <cmath>

namespace gannet::infer {
namespace {

constexpr Index kFirstWindow = 40;
constexpr Index kOpening = 25;
constexpr Index kClosing = 75;

}  // namespace

Adaptation::Adaptation(Index dimension, Index warmup, double target_acceptance)
    : warmup_(warmup),
      target_acceptance_(target_acceptance),
      step_size_(std::pow(static_cast<double>(dimension), -0.25)),  // suits a standard normal
      moments_(Moments::standard(dimension)),
      window_{kOpening, kOpening + kFirstWindow},
      last_window_end_(warmup - kClosing) {
  restart_averaging();
}

void Adaptation::restart_averaging() {
  updates_ = mean_shortfall_ = 0;
  mean_log_step_ = std::log(step_size_);
  log_anchor_ = std::log(2 * step_size_);
}

// The constants are Hoffman and Gelman's, but for a gentler gain: the start is already close.
void Adaptation::learn_step_size(double acceptance) {
  updates_ += 1;
  mean_shortfall_ += (target_acceptance_ - acceptance - mean_shortfall_) / (updates_ + 10);
  const double log_step = log_anchor_ - mean_shortfall_ * std::sqrt(updates_) / 0.1;
  mean_log_step_ += (log_step - mean_log_step_) * std::pow(updates_, -0.75);
  step_size_ = std::exp(log_step);
}

void Adaptation::learn_metric(Index iteration, const Vector& point) {
  if (iteration < window_.begin || window_.end > last_window_end_) return;
  window_points_.push_back(point);
  if (iteration + 1 < window_.end) return;
  const auto count = static_cast<double>(window_points_.size());
  moments_ =
      update_moments(moments_, window_points_, Vector(window_points_.size(), 1 / count), count / 2);
  window_points_.clear();
  step_size_ = std::exp(mean_log_step_);
  restart_averaging();
  // A window takes all that is left when its own successor would not fit.
  const Index length = 2 * window_.size();
  const bool is_last = window_.end + 3 * length > last_window_end_;
  const Index end = is_last ? last_window_end_ : window_.end + length;
  window_ = {window_.end, std::max(end, window_.end + kFirstWindow)};
}

void Adaptation::learn(Index iteration, const Vector& point, double acceptance) {
  learn_step_size(acceptance);
  learn_metric(iteration, point);
  if (iteration + 1 == warmup_) step_size_ = std::exp(mean_log_step_);
}

}  // namespace gannet::infer
