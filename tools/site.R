# Builds the site of the package in the first folder into the second, and checks its links.

values_of <- function(page, query) {
  xml2::xml_text(xml2::xml_find_all(xml2::read_html(page), query))
}

# Those of a page's links and images that name a file or an anchor which the site lacks.
broken_links <- function(page) {
  links <- unique(values_of(page, "//main//a/@href | //nav//a/@href | //img/@src"))
  Filter(function(link) {
    file <- sub("#.*", "", link)
    target <- if (nzchar(file)) file.path(dirname(page), file) else page
    anchor <- sub("^[^#]*#?", "", link)
    !file.exists(target) || (nzchar(anchor) && !anchor %in% values_of(target, "//@id"))
  }, grep("^[a-z]+:", links, value = TRUE, invert = TRUE))
}

folders <- commandArgs(TRUE)
# The package is on no repository, so pkgdown has nothing to look up.
options(pkgdown.internet = FALSE, gannet.threads = 2, cli.progress_show_after = Inf)
pkgdown::check_pkgdown(folders[1])
pkgdown::build_site(folders[1], override = list(destination = folders[2]), preview = FALSE,
                    install = FALSE, new_process = FALSE)

pages <- list.files(folders[2], "[.]html$", recursive = TRUE, full.names = TRUE)
broken <- unlist(lapply(pages, function(page) sprintf("%s: %s", page, broken_links(page))))
if (length(broken) > 0) {
  stop("These links are broken:\n", paste(broken, collapse = "\n"), call. = FALSE)
}
