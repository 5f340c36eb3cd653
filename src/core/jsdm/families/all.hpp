#pragma once
// The one list of the families of responses.

#include "jsdm/families/binomial.hpp"
#include "jsdm/families/lognormal_poisson.hpp"
#include "jsdm/families/negative_binomial.hpp"
#include "jsdm/families/normal.hpp"
#include "jsdm/families/occupancy.hpp"
#include "jsdm/families/ordered_beta.hpp"
#include "jsdm/families/ordinal.hpp"
#include "jsdm/families/poisson.hpp"
#include "jsdm/families/positive_count.hpp"
#include "jsdm/families/probit.hpp"

namespace gannet::GANNET_TARGET::response {

template <typename... F>
struct List {};

// The commonest comes first. The sweep inlines its usual case.
using Commonest = Probit;
using Families = List<Commonest, Normal, Poisson, LognormalPoisson, NegativeBinomial, Binomial,
                      Ordinal, OrderedBeta, PositiveCount, Occupancy>;

template <typename Job, typename First, typename... Rest, typename... Arguments>
GANNET_FORMULA auto dispatch(List<First, Rest...> /*families*/, int position,
                             Arguments&... arguments) {
  if constexpr (sizeof...(Rest) > 0) {
    if (position > 0) return dispatch<Job>(List<Rest...>{}, position - 1, arguments...);
  }
  return Job::template run<First>(arguments...);
}

// Job::run<F>(arguments), where F is the family's struct. Kernels may not use a lambda for this.
template <typename Job, typename... Arguments>
GANNET_FORMULA auto for_family(jsdm::Family family, Arguments&... arguments) {
  return dispatch<Job>(Families{}, static_cast<int>(family), arguments...);
}

}  // namespace gannet::GANNET_TARGET::response
