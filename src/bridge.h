#pragma once
// What the entry points share: conversions from R, and R's side of the core's monitor.

#include <Rcpp/Lightest>

#include <chrono>
#include <memory>
#include <vector>

#include "compute/backend.hpp"
#include "compute/matrix.hpp"
#include "compute/monitor.hpp"
#include "compute/require.hpp"
#include "compute/threads.hpp"
#include "infer/log_density.hpp"

namespace gannet::bridge {

template <typename T>
T get(const Rcpp::List& list, const char* name) {
  require(list.containsElementNamed(name), name);
  return Rcpp::as<T>(list[name]);
}

// Whether it is there, and not NULL.
inline bool has(const Rcpp::List& list, const char* name) {
  return list.containsElementNamed(name) && Rf_isNull(list[name]) == FALSE;
}

inline Index to_index(double value) {
  require(std::abs(value) < 1e15, "an index");
  return static_cast<Index>(value);
}

inline Index get_count(const Rcpp::List& list, const char* name) {
  return to_index(get<double>(list, name));
}

// R counts from 1 and the core from 0, so R's 0 becomes the core's -1 for "none".
inline std::vector<Index> get_indices(const Rcpp::List& list, const char* name) {
  std::vector<Index> indices;
  for (const double value : get<Vector>(list, name)) indices.push_back(to_index(value) - 1);
  return indices;
}

inline Matrix from_r(const Rcpp::NumericMatrix& x) {
  Matrix out(x.nrow(), x.ncol());
  std::copy(x.begin(), x.end(), out.data());
  return out;
}

inline Matrix get_matrix(const Rcpp::List& list, const char* name) {
  return from_r(get<Rcpp::NumericMatrix>(list, name));
}

inline Matrix get_optional_matrix(const Rcpp::List& list, const char* name) {
  return has(list, name) ? get_matrix(list, name) : Matrix();
}

inline Rcpp::NumericMatrix to_r(const Matrix& x) {
  return {static_cast<int>(x.rows()), static_cast<int>(x.columns()), x.data()};
}

inline std::vector<Vector> rows_of(const Rcpp::NumericMatrix& x) {
  std::vector<Vector> rows;
  rows.reserve(x.nrow());
  for (int i = 0; i < x.nrow(); ++i) rows.emplace_back(x.row(i).begin(), x.row(i).end());
  return rows;
}

// An empty row, which is an impossible point's, becomes NA.
inline Rcpp::NumericMatrix bind_rows(const std::vector<Vector>& rows, Index columns) {
  Matrix out(size_of(rows), columns);
  for (Index i = 0; i < out.rows(); ++i) {
    for (Index j = 0; j < columns; ++j) out(i, j) = rows[i].empty() ? NA_REAL : rows[i][j];
  }
  return to_r(out);
}

inline Rcpp::NumericMatrix bind_rows(const std::vector<Vector>& rows) {
  return bind_rows(rows, rows.empty() ? 0 : size_of(rows[0]));
}

// The handles through which R holds objects of one type, within one of its calls.
template <typename T>
struct Handles {
  const char* name;

  SEXP make(std::unique_ptr<T> object) const {
    return Rcpp::XPtr<T>(object.release(), true, Rf_install(name));
  }
  T& open(SEXP handle) const {
    const Rcpp::XPtr<T> object = checked(handle);
    require(object.get() != nullptr, name);
    return *object;
  }
  void release(SEXP handle) const { checked(handle).release(); }

  Rcpp::XPtr<T> checked(SEXP handle) const {
    require(TYPEOF(handle) == EXTPTRSXP && R_ExternalPtrTag(handle) == Rf_install(name), name);
    return Rcpp::XPtr<T>(handle);
  }
};

inline Backend to_backend(const Rcpp::List& backend) {
  return {get<std::string>(backend, "name") == "cuda", usable_threads(get<int>(backend, "threads")),
          instruction_set_named(get<std::string>(backend, "instruction_set")),
          get_count(backend, "batch_bytes"), get_count(backend, "memory_limit")};
}

// Checks for an interrupt, and passes progress to an R function unless that is NULL. Both unwind
// through exceptions, so the core's destructors run.
class RMonitor final : public Monitor {
 public:
  explicit RMonitor(SEXP report = R_NilValue) : report_(report) {}

  void poll() override {
    if (is_due(last_poll_)) Rcpp::checkUserInterrupt();
  }

  void progress(Index done, Index total) override {
    poll();
    if (report_.isNULL() || !is_due(last_report_)) return;
    Rcpp::Function{report_}(static_cast<double>(done), static_cast<double>(total));
  }

 private:
  using Clock = std::chrono::steady_clock;

  static bool is_due(Clock::time_point& last) {
    const Clock::time_point now = Clock::now();
    if (now - last < std::chrono::milliseconds(100)) return false;
    last = now;
    return true;
  }

  Rcpp::RObject report_;
  Clock::time_point last_poll_ = Clock::now();
  Clock::time_point last_report_ = Clock::now();
};

// The likelihood of a flat model specification of any family.
std::unique_ptr<infer::LogDensity> make_likelihood(const Rcpp::List& specification,
                                                   const Rcpp::List& backend, Monitor& monitor);

}  // namespace gannet::bridge
