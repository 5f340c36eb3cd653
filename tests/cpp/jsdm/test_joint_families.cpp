// The steps of families with thresholds, truncation or visits, by the tests of joint.hpp.
#include "jsdm/joint.hpp"
#include "jsdm/steps.hpp"
#include "support/backends.hpp"

namespace gannet::test {
namespace {

using jsdm::Chain;

CommunityDesign design_of(std::vector<jsdm::Family> families, bool has_tree) {
  CommunityDesign design{12, std::move(families), {{3, 1, spatial::Method::kFull}, {1, 1}}};
  design.has_tree = has_tree;
  design.is_ragged = design.is_hamiltonian = true;
  design.count_variance = 0;
  return design;
}

const CommunityDesign kClasses = design_of({kOrdinal, kOrdinal, kProbit, kOrdinal}, true);
const CommunityDesign kCounts = design_of({kPositiveCount, kProbit, kPositiveCount}, true);
const CommunityDesign kVisited = design_of({kOccupancy, kOccupancy, kNormal, kOccupancy}, false);
const CommunityDesign kRelated = design_of({kOccupancy, kOccupancy, kOccupancy}, true);

const CommunityDesign kShares = [] {
  CommunityDesign design = design_of({kOrderedBeta, kOrdinal, kOrderedBeta}, true);
  design.loading_scale = 0.5;
  return design;
}();

Step in_turn(void (*step)(Chain&)) {
  return [step](Chain& chain) {
    if (chain.has_hamiltonian_steps()) step(chain);
  };
}

bool fails(const CommunityDesign& design, const Step& step,
           const std::function<void(jsdm::Model&)>& corrupt = {}) {
  return judge(design, step, one_thread(), 1500, corrupt).score > kLargestScore;
}

TEST_CASE("jsdm joint distribution: the latent values of classes and of missed species") {
  for (const CommunityDesign& design : {kClasses, kVisited})
    check_step(design, [](Chain&) {}, {"residuals of species 1", "factor 4"});
  check_step(kVisited, [](Chain&) {}, {"above 0 of species 0"});
}

TEST_CASE("jsdm joint distribution: thresholds and their sizes") {
  const Step step = in_turn(jsdm::update_shapes);
  check_step(kClasses, step, {"gap 1 of species 0", "gap 3 of species 3", "gap means", "beta 0"});
  check_step(kShares, step, {"threshold of species 0", "gap 1 of species 2", "size of species 2"});
  check_step(kCounts, step, {"size of species 0", "beta 0"});
}

TEST_CASE("jsdm joint distribution: shares that dominate a factor") {
  const Step step = in_turn(jsdm::update_dominant_shares);
  check_step(kShares, step, {"size of species 0", "size of species 2", "factor 4"});
  CHECK(fails(kShares, [&](Chain& chain) {  // the factors do not follow the precision
    const Matrix scores = jsdm::scores_of(chain, 1);
    step(chain);
    jsdm::set_scores(chain, 1, scores);
  }));
}

TEST_CASE("jsdm joint distribution: detection") {
  for (const CommunityDesign& design : {kVisited, kRelated})
    check_step(design, in_turn(jsdm::update_detection), {"alpha 1", "detection mean 0", "beta 0"});
}

TEST_CASE_TEMPLATE("jsdm joint distribution: sweeps with thresholds, hurdles and visits", Where,
                   Cpu, Device) {
  Where::run([](Backend backend) {
    backend.threads = 1;
    for (const CommunityDesign& design : {kClasses, kShares, kCounts, kVisited})
      check_kept(judge(design, jsdm::sweep, backend, replicates(400)), {"beta 1", "loadings 4"});
  });
}

TEST_CASE("jsdm joint distribution: wrong thresholds and detection fail") {
  const Step shapes = in_turn(jsdm::update_shapes);
  CHECK(fails(kCounts, shapes, [](jsdm::Model& model) { model.size.shape -= 1; }));
  CHECK(fails(kShares, shapes, [](jsdm::Model& model) { model.share_damping[0] = 0; }));
  CHECK(fails(kClasses, [](Chain& chain) {  // thresholds see a wrong mean of their gaps
    if (!chain.has_hamiltonian_steps()) return;
    chain.state.shapes.gap_means[0] += 0.2;
    jsdm::update_shapes(chain);
  }));
  CHECK(fails(kVisited, in_turn(jsdm::update_detection),
              [](jsdm::Model& model) { model.detection_precision.shape += 1; }));
  CHECK(fails(kVisited, [](Chain& chain) {  // species are taken to be harder to see than they are
    jsdm::Detection lower = chain.state.detection;
    lower.coefficients(0, 0) -= 0.7;
    jsdm::load_detection(chain.community.model.responses, lower, chain.cells);
  }));
}

}  // namespace
}  // namespace gannet::test
