#include "scr/terms/terms.hpp"

#include <utility>

#include "scr/open/population.hpp"
#include "scr/terms/competition.hpp"
#include "scr/terms/count_sizes.hpp"
#include "scr/terms/marked.hpp"
#include "scr/terms/resistance.hpp"

namespace gannet::scr {

Likelihood make_likelihood(Model given, const Backend& backend, Monitor& monitor) {
  validate(given);
  // These can be large, and are needed only until they are laid out.
  const std::vector<Matrix> distances = std::exchange(given.distances, {});
  Likelihood likelihood(std::move(given), monitor);
  const Model& model = likelihood.model();

  const auto make_closed = model.marks ? make_marked_term : make_closed_term;
  auto term = (model.open ? make_open_term : make_closed)(model, backend, monitor);
  if (model.survey.tabled_distances) {
    const Index tables = 2 + term->runs().resistance.size() + (model.paths.empty() ? 0 : 1);
    check_memory(term->layout().table_starts.back() * tables * Index{sizeof(double)}, backend);
  }
  if (!model.paths.empty()) term->add(std::make_unique<Resistance>(*term, backend, monitor));
  if (!model.capped_sites.empty()) {
    term->add(std::make_unique<Competition>(model, backend, monitor));
  }
  if (!distances.empty()) term->set_distances(lay_out_distances(term->layout(), distances, {}));
  likelihood.add(std::move(term));
  if (model.survey.is_dispersed) likelihood.add(std::make_unique<CountSizes>(model));
  return likelihood;
}

}  // namespace gannet::scr
