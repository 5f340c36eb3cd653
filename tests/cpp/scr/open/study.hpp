#pragma once
// An open study made from a closed survey, whose animals are each seen alike in one or two
// primaries. The R tests compare such models with a plain hidden Markov model.

#include "scr/checks.hpp"

namespace gannet::test {

constexpr Index kPrimaries = 4;

enum OpenCoefficient : Index {
  kSurvival = kCoefficients,
  kSurvivalTrend,
  kRecruitment,
  kMoveScale,
  kMoveSecond,
  kOpenCoefficients
};

Design open_design(Detector detector = Detector::kProximity);

scr::Model open_study(const Design& design, scr::Recruitment recruitment,
                      scr::MovementKind movement = scr::MovementKind::kStatic);

Vector open_point(const Design& design);

}  // namespace gannet::test
