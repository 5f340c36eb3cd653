#pragma once
// A layout read again by detector, since an animal's field multiplies each one's hazards.

#include <vector>

#include "scr/layout.hpp"

namespace gannet::scr::effects {

// A site with one set. It is a column of its stratum's table of hazards.
struct TabledHazard {
  Index site, set;
};

struct Weighted {
  Index column;
  double weight;
};

using SiteTerms = std::vector<Weighted>;

struct CountedSum {
  Index number;  // among the stratum's sums
  double count;
};

struct RankedDetection {
  Index column, rank;
  double count;
  SiteTerms saturation;  // empty if it has none
};

struct HistoryPlan {
  std::vector<Index> order;  // of the sites: those with detections, then the rest from the nearest
  Index informed = 0;        // the leading sites, whose field the detections change most
  std::vector<CountedSum> sums;  // the exposure, then the captures
  std::vector<RankedDetection> detections;
  double count = 0;     // of its detections
  double x = 0, y = 0;  // the mean place of its detections
};

struct StratumPlan {
  Region region;
  std::vector<Site> sites;
  std::vector<TabledHazard> columns;
  std::vector<std::vector<SiteTerms>> sums;  // each by site
  std::vector<HistoryPlan> histories;
  std::vector<Index> totals;  // a sum for each
  double spread = 1;          // the usual distance of a detection from its animal's mean place
};

// More `draws` repay a proposal that is fitted at more sites.
StratumPlan plan_stratum(const Layout& layout, Index stratum, Index draws);

}  // namespace gannet::scr::effects
