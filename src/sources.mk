# The compiled files, without endings. Makevars.in, Makevars.win and CMakeLists.txt all read this.
ENTRY_POINTS = RcppExports algebra_entry backend_entry checkpoint_entry infer_entry meter_entry \
  jsdm_convert jsdm_entry jsdm_predict_entry scr_convert scr_entry ssm_convert ssm_entry
CORE = core/compute/instruction_set core/compute/matrix core/compute/random core/compute/threads \
  core/compute/interrupts core/compute/meter core/compute/quantile core/compute/spectrum \
  core/compute/singular \
  core/infer/adaptation core/infer/decoupled core/infer/distribution core/infer/independence \
  core/infer/nuts core/infer/optimiser core/infer/posterior core/infer/sampling \
  core/infer/trajectory core/infer/convergence core/jsdm/associations \
  core/jsdm/cells core/jsdm/community core/jsdm/dispersions core/jsdm/grid_prior core/jsdm/model \
  core/jsdm/moves core/jsdm/niches core/jsdm/responses core/jsdm/rows core/jsdm/sampler \
  core/jsdm/saved core/jsdm/species core/jsdm/state core/jsdm/cpu/cells core/jsdm/space/field \
  core/jsdm/space/neighbours core/jsdm/space/solved core/jsdm/space/space \
  core/jsdm/predict/kriging core/jsdm/predict/kriging_dense core/jsdm/predict/kriging_near \
  core/jsdm/predict/places core/jsdm/predict/quadrature core/jsdm/predict/scene \
  core/jsdm/predict/summaries core/jsdm/predict/units \
  core/scr/assembly core/scr/centres core/scr/competition core/scr/detection core/scr/integrator \
  core/scr/layout core/scr/least_cost core/scr/likelihood core/scr/model core/scr/survey \
  core/scr/mover core/scr/tiling core/scr/cpu/grid core/scr/cpu/integrator core/scr/cpu/lanes \
  core/scr/cpu/windows \
  core/scr/open/demography core/scr/open/movement core/scr/open/population \
  core/scr/open/program_writer core/scr/open/recursion core/scr/open/surfaces \
  core/ssm/approximation core/ssm/families core/ssm/filter core/ssm/gaussian core/ssm/graph \
  core/ssm/guide core/ssm/model core/ssm/plan core/ssm/routine core/ssm/sheets \
  core/ssm/cpu/machine core/ssm/cpu/swarm
CPU_KERNELS = core/jsdm/cpu/kernels_avx512 core/jsdm/cpu/kernels_avx2 \
  core/jsdm/cpu/kernels_baseline \
  core/scr/cpu/kernels_avx512 core/scr/cpu/kernels_avx2 core/scr/cpu/kernels_baseline \
  core/jsdm/predict/kernels_avx512 core/jsdm/predict/kernels_avx2 core/jsdm/predict/kernels_baseline \
  core/ssm/cpu/kernels_avx512 core/ssm/cpu/kernels_avx2 core/ssm/cpu/kernels_baseline
WITH_DEVICE = core/compute/device/status core/jsdm/device/cells core/scr/device/integrator \
  core/ssm/device/swarm
WITHOUT_DEVICE = core/compute/device/absent core/jsdm/device/absent core/scr/device/absent \
  core/ssm/device/absent
