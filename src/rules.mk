# What Makevars and Makevars.win share. Each sets OBJECTS itself, since R looks for it there.

# The compiled files, without endings. The kernels take longest, so they start first.
found = $(basename $(sort $(wildcard $(1))))
ENTRY_POINTS = $(call found,*.cpp)
CPU_KERNELS = $(call found,core/*/*/kernels_*.cpp)
WITH_DEVICE = $(call found,core/*/device/*.cu)
WITHOUT_DEVICE = $(call found,core/*/device/absent.cpp)
CORE = $(filter-out $(CPU_KERNELS) $(WITHOUT_DEVICE),$(call found,core/*/*.cpp core/*/*/*.cpp))

# install.packages() runs one compiler at a time. Use the two that CRAN allows, unless the user chose.
ifeq ($(filter -j% --jobs%,$(MAKEFLAGS) $(shell echo "$$MAKEFLAGS")),)
MAKEFLAGS += -j2
endif

all: $(SHLIB)

# Rcpp's generated file includes all of Eigen and of Rcpp's extras, and uses neither.
RcppExports.o: PKG_CPPFLAGS += -DRcppEigen__RcppEigen__h -DRCPP_NO_MODULES -DRCPP_NO_SUGAR

# Any header may reach any file, and a stale object would run old code.
$(OBJECTS): $(wildcard *.h core/*/*.hpp core/*/*/*.hpp core/*/*/*.cuh)
