# Numbers of class `units`, which say what they measure.

has_units <- function(x) {
  inherits(x, "units")
}

measures <- function(x, unit) {
  need_package("units", "to read numbers that have units", NULL)
  units::ud_are_convertible(units::deparse_unit(x), unit)
}

# `x` as plain numbers of `unit`. Numbers without units are taken to be in it already.
in_unit <- function(x, unit, what, call) {
  if (!has_units(x)) {
    return(x)
  }
  if (!measures(x, unit)) {
    abort_plain(
      sprintf("%s is in %s, which cannot be converted to %s.", what, units::deparse_unit(x), unit),
      i = sprintf("Give it in %s.", unit), call = call
    )
  }
  units::drop_units(units::set_units(x, unit, mode = "standard"))
}

in_metres <- function(x, arg = rlang::caller_arg(x), call = rlang::caller_env()) {
  in_unit(x, "m", sprintf("`%s`", arg), call)
}
