// Each step of the sweep, by the joint-distribution tests of joint.hpp.
#include "compute/dense.hpp"
#include "jsdm/joint.hpp"
#include "jsdm/steps.hpp"
#include "support/backends.hpp"

namespace gannet::test {
namespace {

using jsdm::Chain;
using jsdm::Family;
using spatial::Method;

const std::vector<Family> kEveryFamily{kProbit,           kProbit,           kNormal, kPoisson,
                                       kLognormalPoisson, kNegativeBinomial, kNormal, kBinomial};
const std::vector<Family> kProbits(4, kProbit);

const CommunityDesign kMixed{11, kEveryFamily, {{3, 2, Method::kFull}, {1, 2}}, true, true};
const CommunityDesign kApproximate{
    8,
    kProbits,
    {{1, 2, Method::kNearestNeighbours}, {3, 2, Method::kPredictiveProcess}},
    true,
    true};
const CommunityDesign kNested{
    11, kEveryFamily, {{6, 1}, {3, 2, Method::kNearestNeighbours}}, false, false};
const CommunityDesign kSmooth{9,
                              std::vector<Family>(3, kBinomial),
                              {{3, 1, Method::kFull, "matern52"},
                               {1, 1, Method::kNearestNeighbours, "matern32"},
                               {2, 1, Method::kPredictiveProcess, "matern52"}},
                              true,
                              true,
                              false,
                              0,
                              false,
                              1,
                              false,
                              true};
const CommunityDesign kPlain{6, kProbits, {{1, 3}}, false, false};

// gannet's conventions, with counts that have no residual, and then with none but lognormal ones.
const CommunityDesign kExact{11, kEveryFamily, {{3, 1, Method::kFull}, {1, 2}}, true, true, true,
                             0,  true};
const CommunityDesign kExactSpatial{
    9,
    {kPoisson, kNegativeBinomial, kPoisson},
    {{1, 1, Method::kNearestNeighbours}, {3, 2, Method::kPredictiveProcess}},
    false,
    false,
    true,
    0};
const CommunityDesign kCoupled{11,
                               {kProbit, kLognormalPoisson, kNormal, kLognormalPoisson},
                               {{1, 2}, {3, 2, Method::kFull}},
                               true,
                               true,
                               true,
                               0,
                               true};
const CommunityDesign kNear{12, kProbits, {{3, 2}}, true, false, false, 0, true, 2, false, true};
const CommunityDesign kDominant{
    12, {kProbit, kNormal, kProbit}, {{1, 3}}, true, false, true, 0, false, 2.5};

const CommunityDesign kOrdered = [] {
  CommunityDesign design{6, {kProbit, kNormal, kBinomial}, {{1, 3}, {2, 2, Method::kFull}}};
  design.is_ragged = design.is_hamiltonian = design.has_heavy_tails = true;
  return design;
}();

void step_species(Chain& chain) {
  jsdm::Sums sums = jsdm::sums_of(chain);
  jsdm::update_species(chain, sums);
}

void step_niches(Chain& chain) { jsdm::update_niches(chain, jsdm::sums_of(chain)); }
void step_factors(Chain& chain) { jsdm::generalised_gibbs(chain, jsdm::sums_of(chain)); }

void step_hamiltonian(Chain& chain) {
  if (chain.has_hamiltonian_steps()) jsdm::update_hamiltonian(chain);
}

TEST_CASE("jsdm joint distribution: latent values, factors and ranges") {
  for (const CommunityDesign& design : {kMixed, kApproximate, kNested}) {
    check_step(design, [](Chain&) {}, {"factor 4", "range 4", "residuals of species 3"});
  }
  check_step(kCoupled, [](Chain&) {}, {"range 5", "delta 6", "coupling 6"});
}

TEST_CASE("jsdm joint distribution: variances and sizes") {
  check_step(kMixed, jsdm::update_dispersions,
             {"variance of species 2", "variance of species 4", "size of species 5"});
  check_step(kExact, jsdm::update_dispersions, {"variance of species 4", "size of species 5"});
  check_step(kCoupled, jsdm::update_dispersions, {"variance of species 3", "means of species 3"});
}

TEST_CASE("jsdm joint distribution: Hamiltonian steps") {
  for (const CommunityDesign& design : {kMixed, kExact, kCoupled, kNear})
    check_step(design, step_hamiltonian, {"beta 1", "loadings 4", "factor 4"});
  check_step(kExactSpatial, step_hamiltonian, {"range 3", "range 5", "factor 3", "delta 4"});
}

// No other Hamiltonian step reads nu or changes psi.
TEST_CASE("jsdm joint distribution: the order of late factors") {
  check_step(kOrdered, step_hamiltonian, {"psi 3", "psi 5", "psi 7"});
  CHECK(judge(kOrdered, step_hamiltonian, one_thread(), 1500, [](jsdm::Model& model) {
          for (jsdm::Level& level : model.levels) level.nu = 0.1;
        }).score > kLargestScore);
}

TEST_CASE("jsdm joint distribution: dominant species") {
  check_step(kDominant, jsdm::update_dominant_species,
             {"means of species 0", "variance of species 1", "beta 0"});
}

TEST_CASE("jsdm joint distribution: species' coefficients and scales") {
  for (const CommunityDesign& design : {kMixed, kApproximate, kPlain, kCoupled})
    check_step(design, step_species, {"beta 1", "loadings 4"});
}

TEST_CASE("jsdm joint distribution: rho, V and gamma") {
  for (const CommunityDesign& design : {kMixed, kApproximate})
    check_step(design, step_niches, {"rho", "log V", "gamma 1", "beta 1"});
  check_step(kCoupled, step_niches, {"rho", "gamma 1", "coupling 4", "beta 1"});
  CommunityDesign partly = kCoupled;  // the coarse level is coupled to only two covariates
  partly.has_near_confounder = false;
  check_step(partly, step_niches, {"gamma 1", "coupling 4", "coupling 6"});
  // With this many entries of G and A, and a diagonal prior, they are drawn in eigenvectors.
  CommunityDesign wide = kPlain;
  wide.levels[0].factors = 7;
  wide.is_coupled = wide.has_diagonal_prior = true;
  check_step(wide, step_niches, {"gamma 1", "coupling 9"});
}

TEST_CASE("jsdm joint distribution: shrinkage") {
  for (const CommunityDesign& design : {kMixed, kCoupled})
    check_step(design, jsdm::update_shrinkage, {"delta 3", "delta 6", "psi 3", "psi 6"});
}

TEST_CASE("jsdm joint distribution: generalised Gibbs steps") {
  for (const CommunityDesign& design : {kMixed, kApproximate, kNested, kPlain}) {
    check_step(design, step_factors, {"beta 0", "loadings 4", "psi 4"});
  }
  for (const CommunityDesign& design : {kCoupled, kExact})
    check_step(design, step_factors, {"beta 0", "loadings 4", "delta 5", "coupling 5"});
}

TEST_CASE_TEMPLATE("jsdm joint distribution: the whole sweep", Where, Cpu, Device) {
  Where::run([](Backend backend) {
    backend.threads = 1;
    const Step step = [](Chain& chain) { jsdm::sweep(chain); };
    check_kept(judge(kMixed, step, backend, replicates(600)),
               {"rho", "range 3", "size of species 5"});
    check_kept(judge(kPlain, step, backend, replicates(600)), {"beta 0", "delta 5"});
    check_kept(judge(kExact, step, backend, replicates(300)), {"range 3", "coupling 4"});
    check_kept(judge(kNear, step, backend, replicates(300)), {"beta 2"});
    check_kept(judge(kDominant, step, backend, replicates(300)), {"variance of species 1"});
  });
}

TEST_CASE_TEMPLATE("jsdm joint distribution: binomials with Matern levels", Where, Cpu, Device) {
  Where::run([](Backend backend) {
    backend.threads = 1;
    check_kept(judge(kSmooth, jsdm::sweep, backend, replicates(600)),
               {"beta 0", "range 3", "range 4", "range 5", "residuals of species 2"});
  });
}

TEST_CASE("jsdm joint distribution: a wrong update fails") {
  const auto fails = [](const Step& step, const std::function<void(jsdm::Model&)>& corrupt = {}) {
    return judge(kMixed, step, one_thread(), 1500, corrupt).score > kLargestScore;
  };
  const Step unscaled = [](Chain& chain) {  // coefficients are scaled, and their Z is not
    step_species(chain);
    for (jsdm::PendingScales& pending : chain.state.pending) pending.value = 1;
  };
  CHECK(judge(kPlain, unscaled, one_thread(), 1500).score > kLargestScore);
  CHECK(fails(jsdm::update_dispersions, [](jsdm::Model& model) { model.size.shape -= 1; }));
  CHECK(fails(step_niches, [](jsdm::Model& model) { model.v_degrees += 1; }));
  CHECK(fails(step_factors, [](jsdm::Model& model) {
    model.levels[0].ranges = {{0, 0.1, 0.3, 1}, {4, 1, 3, 2}};
  }));
}

TEST_CASE("jsdm joint distribution: a wrong update under gannet's conventions fails") {
  const auto fails = [](const CommunityDesign& design, const Step& step,
                        const std::function<void(jsdm::Model&)>& corrupt = {}) {
    return judge(design, step, one_thread(), 600, corrupt).score > kLargestScore;
  };
  CHECK(fails(kNear, step_hamiltonian, [](jsdm::Model& model) {
    for (double& value : model.tree.values) value *= 1.5;
  }));
  CHECK(fails(kExactSpatial, step_hamiltonian,
              [](jsdm::Model& model) { model.levels[1].first_delta.shape += 2; }));
  CHECK(fails(kDominant, jsdm::update_dominant_species, [](jsdm::Model& model) {
    for (jsdm::DispersionPrior& prior : model.precisions) prior.shape += 4;
  }));
  CHECK(fails(kDominant, [](Chain& chain) {  // a probit's Z is not scaled with its coefficients
    jsdm::update_dominant_species(chain);
    for (jsdm::PendingScales& pending : chain.state.pending) pending.value = 1;
  }));
  CHECK(fails(kCoupled, step_factors, [](jsdm::Model& model) { model.coupling_sd *= 1.3; }));
  CHECK(fails(kExact, jsdm::update_dispersions,
              [](jsdm::Model& model) { model.size.is_lomax = false; }));
}

// Without a coupling, the description is a draw of the prior's own G, V and rho.
TEST_CASE("jsdm joint distribution: the description of the niches") {
  const Step step = [](Chain& chain) {
    jsdm::NicheDistribution& own = chain.state;
    chain.state.described = own;
    jsdm::describe_niches(chain);
    own = chain.state.described;
  };
  const auto with_scale = [&](double scale) {
    return judge(kMixed, step, one_thread(), replicates(1500), [&](jsdm::Model& model) {
      model.niche_scales = Vector(model.species(), scale);
      model.niche_origins = Vector(model.species());
    });
  };
  check_kept(with_scale(1), {"rho", "log V", "gamma 1"});
  CHECK(with_scale(1.2).score > kLargestScore);
}

// `design`, with a smooth of so many columns, so many axes, and perhaps selections.
CommunityDesign with_terms(CommunityDesign design, Index smooth, Index axes, bool selections) {
  design.smooth_columns = smooth;
  design.axes = axes;
  design.has_selections = selections;
  return design;
}

CommunityDesign with_level(CommunityDesign design, const LevelDesign& level) {
  design.levels.insert(design.levels.begin(), level);
  return design;
}

const LevelDesign kCommonRows{1, 1, Method::kNone, "exponential", true};

void step_terms(Chain& chain) { jsdm::update_terms(chain, jsdm::sums_of(chain)); }

bool is_caught(const CommunityDesign& design, const Step& step,
               const std::function<void(jsdm::Model&)>& corrupt) {
  return judge(design, step, one_thread(), 600, corrupt).score > kLargestScore;
}

TEST_CASE("jsdm joint distribution: smooths") {
  const CommunityDesign given_z = with_terms(kCoupled, 2, 0, false);
  const CommunityDesign counts = with_terms(kExactSpatial, 2, 0, false);
  check_step(given_z, step_terms, {"smooth SD", "smooth mean", "coupling 4"});
  check_step(with_terms(kApproximate, 1, 0, false), step_niches, {"smooth SD", "curve SD", "rho"});
  check_step(given_z, step_niches, {"smooth mean", "curve SD", "coupling 4"});
  check_step(counts, step_hamiltonian, {"smooth SD", "smooth mean"});
  const auto narrow = [](jsdm::Model& model) { model.smooth_scale /= 2; };
  CHECK(is_caught(given_z, step_terms, narrow));
  CHECK(is_caught(given_z, step_niches, narrow));
  CHECK(is_caught(counts, step_hamiltonian, narrow));
}

TEST_CASE("jsdm joint distribution: axes") {
  const CommunityDesign two = with_terms(kCoupled, 0, 2, false),
                        one = with_terms(kExact, 0, 1, false);
  check_step(two, jsdm::update_axes, {"weights of axis 1", "tau of axis 1", "factor 3", "log V"});
  check_step(two, step_factors, {"beta 1", "coupling 5"});
  check_step(with_terms(kApproximate, 0, 2, false), step_niches, {"rho", "beta 1"});
  check_step(one, step_hamiltonian, {"weights of axis 0"});
  CHECK(is_caught(two, jsdm::update_axes, [](jsdm::Model& model) { model.v_degrees += 3; }));
  CHECK(is_caught(one, step_hamiltonian, [](jsdm::Model& model) {
    for (Index i = 0; i < model.x.rows(); ++i) model.axes.candidates(i, 0) *= 3;
  }));
}

TEST_CASE("jsdm joint distribution: selection") {
  const std::vector<std::string> moved{"included by selection 0", "included by selection 1"};
  const CommunityDesign tree = with_terms(kCoupled, 0, 0, true);
  const CommunityDesign counts = with_terms(kExactSpatial, 0, 0, true);
  check_step(tree, step_terms, moved);
  check_step(with_terms(kPlain, 0, 0, true), step_terms, moved);
  check_step(counts, step_hamiltonian, moved);
  check_step(with_terms(kNear, 0, 0, true), step_hamiltonian, moved);
  check_step(tree, step_species, {"beta 1", "dormant"});
  const auto favour = [](jsdm::Model& model) { model.selections[1].chances[0] = 0.9; };
  CHECK(is_caught(tree, step_terms, favour));
  CHECK(is_caught(counts, step_hamiltonian, favour));
}

TEST_CASE("jsdm joint distribution: a common level") {
  const CommunityDesign mixed = with_level(kCoupled, kCommonRows);
  check_step(mixed, step_species, {"beta 1", "loadings 4"});
  check_step(mixed, step_factors, {"delta 3", "factor 3"});
  check_step(with_level(kNear, kCommonRows), step_hamiltonian, {"beta 1"});
  CHECK(is_caught(mixed, step_factors,
                  [](jsdm::Model& model) { model.levels[0].first_delta.shape += 2; }));
  const Step forgetful = [](Chain& chain) {  // the common effect is not taken from Z
    jsdm::Sums sums = jsdm::sums_of(chain);
    std::fill_n(column_of(sums.gram, 3), sums.gram.rows(), 0.0);
    jsdm::update_species(chain, sums);
  };
  CHECK(is_caught(mixed, forgetful, {}));
}

TEST_CASE("jsdm joint distribution: space and time") {
  CommunityDesign design{12, kProbits, {}};
  for (const Method method :
       {Method::kFull, Method::kNearestNeighbours, Method::kPredictiveProcess})
    design.levels.push_back(
        {method == Method::kFull ? 2 : 1, 1, method, "exponential", false, true});
  const std::vector<std::string> moved{"range in time 3", "range in time 4", "range in time 5"};
  check_step(design, step_factors, moved);
  CHECK(is_caught(design, step_factors,
                  [](jsdm::Model& model) { model.levels[1].process.units.time_scale *= 8; }));
  design.families = {kPoisson, kNegativeBinomial};
  design.count_variance = 0;
  check_kept(judge(design, step_hamiltonian, one_thread(), replicates(600)), moved);
}

TEST_CASE_TEMPLATE("jsdm joint distribution: every kind of term together", Where, Cpu, Device) {
  Where::run([](Backend backend) {
    backend.threads = 1;
    const LevelDesign common_in_time{2, 1, Method::kFull, "matern32", true, true};
    CommunityDesign classes = kNear;
    classes.families = {kOrdinal, kOccupancy, kOrdinal};
    classes.loading_scale = 1;
    for (const CommunityDesign& design :
         {with_level(kExact, kCommonRows), with_level(kMixed, common_in_time), kDominant, classes,
          with_level(classes, kCommonRows)}) {
      check_kept(judge(with_terms(design, 1, 1, true), jsdm::sweep, backend, replicates(300)),
                 {"smooth SD", "weights of axis 0", "included by selection 0", "delta 3"});
    }
  });
}

}  // namespace
}  // namespace gannet::test
