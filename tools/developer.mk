# R's compiler settings for tests and checks. Debugging symbols would only slow the build.
CXX17 = ccache g++
CXX17FLAGS = -O2 -g0
