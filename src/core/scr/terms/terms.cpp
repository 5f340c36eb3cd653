#include "scr/terms/terms.hpp"

#include <utility>

#include "scr/open/population.hpp"

namespace gannet::scr {

Likelihood make_likelihood(Model model, const Backend& backend, Monitor& monitor) {
  validate(model);
  // These can be large, and are needed only until they are laid out.
  const std::vector<Matrix> distances = std::exchange(model.distances, {});
  Likelihood likelihood(std::move(model), monitor);
  const Model& kept = likelihood.model();

  auto captures = (kept.open ? make_open_term : make_closed_term)(kept, backend, monitor);
  if (kept.survey.tabled_distances) {
    const Index tables = 2 + captures->runs().resistance.size() + (kept.paths.empty() ? 0 : 1);
    check_memory(captures->layout().table_starts.back() * tables * Index{sizeof(double)}, backend);
  }
  if (!kept.paths.empty()) captures->add(make_resistance(*captures, backend, monitor));
  if (!kept.capped_sites.empty()) captures->add(make_competition(kept, backend, monitor));
  if (!distances.empty())
    captures->set_distances(lay_out_distances(captures->layout(), distances, {}));
  likelihood.add(std::move(captures));
  return likelihood;
}

}  // namespace gannet::scr
