# tools/site builds this, and brings in the Markdown pages of docs/.
destination: build/site

template:
  bootstrap: 5

home:
  sidebar:
    structure: [license, citation]

navbar:
  structure:
    left: [intro, reference, articles, details, news]
    right: [search]
  components:
    details:
      text: Details
      menu:
      - {text: Installation, href: installation.html}
      - {text: GPU, href: gpu.html}
      - {text: Long runs, href: long-runs.html}
      - {text: Benchmarks, href: benchmarks.html}
      - {text: Accuracy, href: accuracy.html}
      - {text: Hardening, href: hardening.html}
      - {text: Developing, href: DEVELOPING.html}
      - {text: Internals, href: internals.html}

articles:
- title: Capture-recapture
  navbar: Capture-recapture
  contents: [gannet, analysis, collars, dolphin, secr]
- title: Communities
  navbar: Communities
  contents: [communities, hmsc]
- title: State-space models
  navbar: State-space models
  contents: ["`state-space`", seal]
- title: Methods
  navbar: Methods
  contents: [methods]

reference:
- title: Overview
  contents:
  - gannet-package

- title: Capture-recapture
- subtitle: Surveys and meshes
  contents:
  - read_scr
  - scr_data
  - as_scr_data
  - summary.gannet_scr_data
  - subset.gannet_scr_data
  - scr_mesh
  - as_scr_mesh
  - summary.gannet_scr_mesh
- subtitle: Models and fits
  contents:
  - scr_model
  - scr_open_model
  - single_catch
  - collars_and_sightings
  - animal_effects
  - acoustic_surveys
  - summary.gannet_scr_model
  - fit.gannet_scr_model
  - summary.gannet_scr_fit
  - log_likelihood
  - simulate.gannet_scr_model
- subtitle: Checks and results
  contents:
  - check_fit
  - allow_for_grouping
  - abundance
  - predict.gannet_scr_fit
  - plot.gannet_scr_prediction
  - model_set
  - loo.gannet_scr_fit

- title: Communities
- subtitle: Models and fits
  contents:
  - jsdm_model
  - summary.gannet_jsdm_model
  - jsdm_level
  - as_jsdm_model
  - fit.gannet_jsdm_model
  - summary.gannet_jsdm_fit
  - check_fit.gannet_jsdm_fit
  - residuals.gannet_jsdm_fit
  - as_draws.gannet_jsdm_fit
- subtitle: Niches and associations
  contents:
  - niches
  - associations
  - variance_shares
  - ordination
  - plot.gannet_jsdm_fit
- subtitle: Prediction
  contents:
  - predict.gannet_jsdm_fit
  - predict_gradient
  - plot.gannet_jsdm_prediction
  - simulate.gannet_jsdm_fit
  - score_fit
  - cross_validate
  - plot.gannet_jsdm_scores
  - loo.gannet_jsdm_fit

- title: State-space models
  contents:
  - ssm_model
  - ssm_language
  - m_array
  - summary.gannet_ssm_model
  - grey_seal_model
  - fit.gannet_ssm_model
  - summary.gannet_ssm_fit
  - check_fit.gannet_ssm_fit
  - predict.gannet_ssm_fit
  - plot.gannet_ssm_fit
  - simulate.gannet_ssm_model
  - log_likelihood.gannet_ssm_model
  - marginal_likelihood

- title: Data and draws
  contents:
  - case_study_data
  - as_draws.gannet_fit

- title: Hardware and long runs
  contents:
  - gannet_backends
  - gannet_check_backend
  - gannet_checkpoints
  - gannet_workers
  - footprint
  - gannet_limits
