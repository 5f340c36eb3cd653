#' Get the data of a case study
#'
#' Returns real data, ready for [scr_model()] or [grey_seal_model()], with the credit that is due.
#'
#' @section Seals:
#' The grey seal pups born each `year` from 1984 to 2010 in each British `region`: the Inner
#' Hebrides (`IH`), Outer Hebrides (`OH`), Orkney (`OR`) and North Sea (`NS`). One estimate is
#' missing. They are the work of the Sea Mammal Research Unit, University of St Andrews, and come
#' with the package. Their source and licence are in
#' `system.file("extdata", "seal_notice.txt", package = "gannet")`.
#'
#' @section Dolphins:
#' Bottlenose dolphins, photographed from boats in the north-western Mediterranean from 2013 to
#' 2015 by the GDEGeM programme. There are 918 animals, 8 occasions and 327 proximity detectors,
#' each a cell of the mesh, with effort in kilometres of track. Nine animals in the file that have
#' no detection are left out. Coordinates are Lambert-93 metres.
#'
#' The mesh has 4,356 cells, and each is given their mean area of 6,352.5 hectares. Its covariates
#' are `depth`, in metres below sea level, and `bathy`, the authors' standardised height of the sea
#' bed, which rises towards the shore.
#'
#' The animals travel in groups, the survey is too long for a closed population, and most of the
#' mesh is far from any detector. Read `vignette("dolphin")` before quoting an estimate.
#'
#' Please cite Lauret V, Labach H, Turek D, Laran S, Gimenez O (2023). Integrated spatial models
#' foster complementarity between monitoring programmes in producing large-scale bottlenose dolphin
#' indicators. *Animal Conservation* 26(2), 228-238. \doi{10.1111/acv.12815}
#'
#' @section Where the dolphins' file comes from:
#' The authors published their file with no licence, so gannet does not include it. The first call
#' downloads it (0.9 MB) from a fixed commit of their repository, and keeps it in
#' `tools::R_user_dir("gannet", "cache")`. Reading it briefly takes about 300 MB of memory.
#'
#' If the environment variable `GANNET_DATA_DIR` is set, `dolphin/SCR5.rdata` is read from that
#' folder and nothing is downloaded. The option `gannet.data_mirror` gives the address of a folder
#' with that layout, to download from instead. Any copy must match the original's checksum.
#'
#' @param name The case study: `"dolphin"` or `"seal"`.
#' @return A list of the `data`, the `credit` as text, and for the dolphins the `mesh`.
#' @examples
#' head(case_study_data("seal")$data)
#' @examplesIf interactive()
#' dolphin <- case_study_data("dolphin")
#' model <- scr_model(dolphin$data, dolphin$mesh, "HHN", list(D ~ bathy))
#' allow_for_grouping(fit(model, method = "ml"))
#' @export
case_study_data <- function(name) {
  rlang::check_required(name)
  check_choice(name, c("dolphin", "seal"))
  if (name == "seal") {
    path <- system.file("extdata", "seal_pups.csv", package = "gannet", mustWork = TRUE)
    return(list(data = utils::read.csv(path), credit = seal_credit))
  }
  path <- case_study_file(dolphin_source, rlang::current_env())
  objects <- new.env()
  load(path, objects)
  # These are sf objects. As plain lists they need no sf.
  cells <- unclass(objects$g2)
  tracks <- unclass(objects$seff)[paste0("occ", 1:8)]
  sites <- objects$samp.sites
  seen <- stack_columns(lapply(1:8, function(occasion) {
    ones <- unname(which(objects$y.scr[, sites, occasion] > 0, arr.ind = TRUE))
    list(animal = ones[, 1], occasion = rep(occasion, nrow(ones)), detector = ones[, 2])
  }))
  places <- data.frame(x = unname(cells$X), y = unname(cells$Y))
  list(
    data = scr_data(new_frame(seen), cbind(detector = seq_along(sites), places[sites, ]),
                    "proximity", effort = unname(do.call(cbind, tracks))[sites, ] / 1000),
    mesh = as_scr_mesh(cbind(places, bathy = c(cells$bathy.sc), depth = -cells$bathy),
                       cell_area = 6352.5),
    credit = dolphin_source$credit
  )
}

seal_credit <- paste(
  "Surveys and estimates by the Sea Mammal Research Unit, University of St Andrews. Cite Thomas et",
  "al. (2019), Modelling the population size and dynamics of the British grey seal, Aquatic",
  "Conservation. The numbers are from the program of Fagard-Jenkin and Thomas",
  "(doi:10.5281/zenodo.7554608), copyright 2023 calliste-fagard-jenkin, under the MIT licence."
)

dolphin_source <- list(
  path = "dolphin/SCR5.rdata", md5 = "8c535a1adaf6a87366feb2b99b04e1c1",
  url = paste0("https://raw.githubusercontent.com/valentinlauret/SpatialIntegratedModelTursiops/",
               "b319b9337c361f5662ae4e3820190c9b8b1af935/SCR/SCR5.rdata"),
  credit = paste(
    "Surveys by the GDEGeM programme, published with: Lauret V, Labach H, Turek D, Laran S,",
    "Gimenez O (2023). Integrated spatial models foster complementarity between monitoring",
    "programmes in producing large-scale bottlenose dolphin indicators. Animal Conservation 26(2),",
    "228-238. doi:10.1111/acv.12815"
  )
)
