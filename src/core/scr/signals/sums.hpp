#pragma once
// The sums over the mesh of an acoustic survey, on either backend.

#include <memory>
#include <vector>

#include "scr/cell_reader.hpp"
#include "scr/integrator.hpp"
#include "scr/signals/records.hpp"

namespace gannet::scr::signals {

// What the kernels need besides the layout.
struct SignalLayout {
  Owned<Index> places, sources;  // as in SignalArgs
  Index table_size = 0;
  bool is_spherical = false;
};

struct SignalDerivatives {
  std::vector<SignalGradient> sets;
  Vector surface;
};

class SignalSums {
 public:
  virtual ~SignalSums() = default;

  // The histories leave out each detection's 1 / (SD sqrt(2 pi)), and the derivatives include it.
  virtual Integrals integrate(const std::vector<SignalSet>& sets, const Vector& surface) = 0;
  virtual SignalDerivatives differentiate(const Adjoints& adjoints) = 0;
};

// The layouts must outlive the result. The CPU's is also a CellReader.
std::unique_ptr<SignalSums> make_cpu_sums(const Layout& layout, const SignalLayout& signals,
                                          const Backend& backend);
std::unique_ptr<SignalSums> make_device_sums(const Layout& layout, const SignalLayout& signals);

}  // namespace gannet::scr::signals
