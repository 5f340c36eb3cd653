jsdm_family_table$lognormal_poisson <- new_jsdm_count_family("lognormal Poisson", "estimated")
