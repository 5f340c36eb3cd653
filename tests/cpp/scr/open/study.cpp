#include "scr/open/study.hpp"

#include <cmath>

#include "scr/program.hpp"

namespace gannet::test {
namespace {

template <typename Row>
void copy_rows(std::vector<Row>& rows, Index from, Index to) {
  for (Index i = size_of(rows) - 1; i >= 0; --i) {
    if (rows[i].owner != from) continue;
    Row copy = rows[i];
    copy.owner = to;
    rows.push_back(copy);
  }
}

void add_records(scr::Stratum& stratum, scr::OpenDesign& open) {
  const Index animals = size_of(stratum.exposures);
  for (Index i = 0; i < animals; ++i) open.records.push_back({i, 0, i % kPrimaries});
  for (Index i = 0; i < animals; ++i) {
    if (i % 7 == 0) open.removed.push_back(i);
    const Index again = i % kPrimaries + 1 + i % 3;
    if (again >= kPrimaries) continue;
    copy_rows(stratum.detections, i, size_of(open.records));
    copy_rows(stratum.captures, i, size_of(open.records));
    stratum.exposures.push_back(Index{stratum.exposures[i]});
    open.records.push_back({i, 0, again});
  }
}

scr::MovementDesign movement_of(scr::MovementKind kind, const scr::Stratum& stratum,
                                const Vector& intervals) {
  if (kind == scr::MovementKind::kStatic) return {};
  if (kind != scr::MovementKind::kDiffusion) return {kind, 1500, {}, {1}, {0, 0, 0}};
  Vector habitat;
  for (const double x : stratum.cell_x) habitat.push_back(std::sin(x / 900));
  return {kind, 0, habitat, intervals, {0, 1, 2}};
}

}  // namespace

Design open_design(Detector detector) {
  Design design;
  design.detector = detector;
  design.sites_across = 4;
  design.cells_across = 24;
  design.buffer = 2000;
  design.density = 0.025;
  return design;
}

scr::Model open_study(const Design& design, scr::Recruitment recruitment,
                      scr::MovementKind movement) {
  scr::Model model = simulate(design);
  scr::Stratum& stratum = model.survey.strata[0];
  stratum.sum_hazards.clear();
  stratum.totals.assign(kPrimaries, Index{stratum.totals[0]});
  scr::OpenDesign open{recruitment, {0.5, 1, 2}, {}, {}, {}};
  open.movement = movement_of(movement, stratum, open.intervals);
  add_records(stratum, open);
  model.open = open;
  if (recruitment == scr::Recruitment::kNone) model.count_model = scr::CountModel::kConditional;
  const scr::PredictorRuns runs = predictor_runs(model);
  model.coefficient_count = kOpenCoefficients;
  model.offsets.resize(runs.movement.end);
  for (Index j = 0; j < kPrimaries - 1; ++j) {
    model.design.push_back({runs.survival.begin + j, kSurvival, 1});
    model.design.push_back({runs.survival.begin + j, kSurvivalTrend, static_cast<double>(j)});
    model.design.push_back({runs.recruitment.begin + j, kRecruitment, 1});
  }
  for (Index i = 0; i < runs.movement.size(); ++i) {
    model.design.push_back({runs.movement.begin + i, kMoveScale + i % scr::kMoveParameters, 1});
  }
  return model;
}

Vector open_point(const Design& design) {
  Vector point = plausible_point(design);
  point.insert(point.end(), {0.8, -0.3, -0.2, std::log(350.0), 0.6});
  return point;
}

}  // namespace gannet::test
