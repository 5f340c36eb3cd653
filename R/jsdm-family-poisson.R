jsdm_family_table$poisson <- new_jsdm_count_family("Poisson", variance = "fixed")
