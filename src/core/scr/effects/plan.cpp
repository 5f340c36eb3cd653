#include "scr/effects/plan.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

namespace gannet::scr::effects {
namespace {

// A proposal is fitted at the sites within so many spreads of an animal, but at no fewer and no
// more than these.
constexpr double kInformedSpreads = 2.5;
constexpr Index kLeastInformed = 14, kMostInformed = 94;

class Planner {
 public:
  Planner(const Layout& layout, Index stratum, Index draws)
      : arrays_(layout.arrays),
        least_informed_(std::clamp(draws / 8, kLeastInformed, kMostInformed / 2)) {
    plan_.region = arrays_.regions[stratum];
    const Region& region = plan_.region;
    fields_.resize(region.field_count);
    for (Index group = region.groups.begin; group < region.groups.end; ++group) {
      const Range run = arrays_.groups[group].sources;
      for (Index i = run.begin; i < run.end; ++i) read_source(arrays_.sources[i]);
    }
    for (Index h = region.histories.begin; h < region.histories.end; ++h) {
      read_history(arrays_.histories[h]);
    }
    for (Index t = region.totals.begin; t < region.totals.end; ++t) {
      plan_.totals.push_back(sum_of(arrays_.totals[t].parts, {}));
    }
    for (std::vector<SiteTerms>& sum : plan_.sums) sum.resize(plan_.sites.size());
    measure_spread();
    for (HistoryPlan& history : plan_.histories) order_sites(history);
  }

  StratumPlan take() { return std::move(plan_); }

 private:
  Index column_of(const Site& site, Index set) {
    const auto [known, is_new_site] = site_numbers_.try_emplace(site.table, size_of(plan_.sites));
    if (is_new_site) plan_.sites.push_back(site);
    const auto [column, is_new] =
        column_numbers_.try_emplace({known->second, set}, size_of(plan_.columns));
    if (is_new) plan_.columns.push_back({known->second, set});
    return column->second;
  }

  void read_source(const Source& source) {
    const Index column = column_of(source.site, source.set);
    for (Index i = source.links.begin; i < source.links.end; ++i) {
      fields_[arrays_.links[i].field].push_back({column, arrays_.links[i].weight});
    }
  }

  // Sums of the same fields, with no hazards of their own, share one number.
  Index sum_of(Range parts, Range own) {
    std::vector<std::pair<Index, double>> key;
    for (Index i = parts.begin; i < parts.end; ++i) {
      key.emplace_back(arrays_.parts[i].field, arrays_.parts[i].weight);
    }
    if (own.size() == 0) {
      const auto [entry, is_new] = shared_sums_.try_emplace(key, size_of(plan_.sums));
      if (!is_new) return entry->second;
    }
    std::map<Index, double> weights;
    for (const auto& [field, weight] : key) {
      for (const Weighted& term : fields_[field]) weights[term.column] += weight * term.weight;
    }
    for (Index i = own.begin; i < own.end; ++i) {
      weights[column_of(arrays_.own[i].site, arrays_.own[i].set)] += arrays_.own[i].weight;
    }
    std::vector<SiteTerms>& sum = plan_.sums.emplace_back(plan_.sites.size());
    for (const auto& [column, weight] : weights) {
      if (weight > 0) sum[plan_.columns[column].site].push_back({column, weight});
    }
    return size_of(plan_.sums) - 1;
  }

  void read_history(const CaptureHistory& history) {
    HistoryPlan& own = plan_.histories.emplace_back();
    for (Index i = history.sums.begin; i < history.sums.end; ++i) {
      const HazardSum& sum = arrays_.sums[i];
      own.sums.push_back({sum_of(sum.parts, sum.own), sum.count});
    }
    double& count = own.count;
    for (Index i = history.detections.begin; i < history.detections.end; ++i) {
      const Detection& found = arrays_.detections[i];
      const Index column = column_of(found.site, found.set);
      own.detections.push_back(
          {column, 0, found.count,
           SiteTerms(found.saturation > 0 ? 1 : 0, {column, found.saturation})});
      count += found.count;
      own.x += (found.site.x - own.x) * found.count / count;
      own.y += (found.site.y - own.y) * found.count / count;
    }
  }

  double distance_to(const HistoryPlan& history, Index site) const {
    return std::hypot(plan_.sites[site].x - history.x, plan_.sites[site].y - history.y);
  }

  // Without recaptures elsewhere, it is half the way to the first site's nearest neighbour.
  void measure_spread() {
    double squares = 0, repeats = 0;
    for (const HistoryPlan& history : plan_.histories) {
      for (const RankedDetection& found : history.detections) {
        squares +=
            found.count * std::pow(distance_to(history, plan_.columns[found.column].site), 2);
        repeats += found.count;
      }
      repeats -= 1;
    }
    double gap = 0;
    for (const Site& site : plan_.sites) {
      const double distance = std::hypot(site.x - plan_.sites[0].x, site.y - plan_.sites[0].y);
      if (distance > 0 && (gap == 0 || distance < gap)) gap = distance;
    }
    const double spread = std::sqrt(squares / (2 * std::max(repeats, 1.0)));
    plan_.spread = spread > 1e-6 * gap && gap > 0 ? spread : std::max(gap / 2, 1.0);
  }

  void order_sites(HistoryPlan& history) const {
    const Index sites = size_of(plan_.sites);
    std::vector<std::pair<bool, double>> keys(sites);
    for (Index site = 0; site < sites; ++site) keys[site] = {true, distance_to(history, site)};
    for (const RankedDetection& found : history.detections) {
      keys[plan_.columns[found.column].site].first = false;
    }
    history.order.resize(sites);
    std::iota(history.order.begin(), history.order.end(), 0);
    std::stable_sort(history.order.begin(), history.order.end(),
                     [&](Index a, Index b) { return keys[a] < keys[b]; });
    Index visited = 0, near = 0;
    for (const auto& [is_silent, distance] : keys) {
      visited += is_silent ? 0 : 1;
      near += !is_silent || distance < kInformedSpreads * plan_.spread ? 1 : 0;
    }
    history.informed =
        std::min(std::max(std::clamp(near, least_informed_, kMostInformed), visited), sites);
    for (RankedDetection& found : history.detections) {
      const Index site = plan_.columns[found.column].site;
      found.rank =
          std::find(history.order.begin(), history.order.end(), site) - history.order.begin();
    }
  }

  const LayoutArrays<Owned>& arrays_;
  Index least_informed_;
  StratumPlan plan_{};
  std::vector<SiteTerms> fields_;
  std::map<Index, Index> site_numbers_;
  std::map<std::pair<Index, Index>, Index> column_numbers_;
  std::map<std::vector<std::pair<Index, double>>, Index> shared_sums_;
};

}  // namespace

StratumPlan plan_stratum(const Layout& layout, Index stratum, Index draws) {
  return Planner(layout, stratum, draws).take();
}

}  // namespace gannet::scr::effects
