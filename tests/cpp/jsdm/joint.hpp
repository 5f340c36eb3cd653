#pragma once
// Joint-distribution tests (Geweke 2004). Each replicate draws the parameters and data exactly, and
// then updates the parameters. If the updates keep the posterior, no statistic changes on average.
// The replicates are independent, so the standard errors need no allowance for autocorrelation.

#include <functional>
#include <map>
#include <string>

#include "jsdm/simulation.hpp"

namespace gannet::test {

using Statistics = std::map<std::string, double>;
using Step = std::function<void(jsdm::Chain&)>;

// Of some thousand normal scores, the largest passes this once in 150 times.
constexpr double kLargestScore = 4.5;

struct Verdict {
  double score = 0;  // the largest mean change, in standard errors
  std::string statistic;
  Statistics changes;  // mean squares
};

// `corrupt` changes the model that the sampler is given.
Verdict judge(const CommunityDesign& design, const Step& step, const Backend& backend,
              int replicates, const std::function<void(jsdm::Model&)>& corrupt = {});

// The statistics named in `moved` must also have changed.
void check_kept(const Verdict& verdict, const std::vector<std::string>& moved);
void check_step(const CommunityDesign& design, const Step& step,
                const std::vector<std::string>& moved);

// GANNET_LONG_TESTS asks for a sharper test.
int replicates(int usual);

Backend one_thread();

}  // namespace gannet::test
