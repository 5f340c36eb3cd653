# A tree from a Newick file, by ape.

read_tree <- function(path, call) {
  check_readable(path, "tree", call, "For Newick text, give `ape::read.tree(text = )`.")
  refuse <- function(problem) {
    abort_plain(sprintf("%s does not hold one Newick tree.", file_label(path)), x = problem,
                i = "Export the tree again as Newick, or read it with ape and give the <phylo>.",
                call = call)
  }
  text <- read_text(path, NULL, call, "read the tree with ape and give the <phylo>")
  if (has_pattern(text, "(?i)^\\s*#NEXUS")) {
    refuse("It is a Nexus file, which `ape::read.nexus()` reads.")
  }
  # A quote within a quoted name is doubled, which ape does not expect.
  text <- replace_bytes(replace_bytes(text, "\n", ""), "(?<=[^(,\\s])''(?=[^:),\\s])", stray_quote)
  # ape would drop the blank from Parus major, and take a quote in a comment for a name's.
  text <- replace_bytes(text, "'[^']*'(*SKIP)(*FAIL)|\\[[^]]*\\]", "")
  text <- replace_bytes(text, "'[^']*'(*SKIP)(*FAIL)|(?<=[^(),:; \t])[ \t]+(?=[^(),:; \t])", "_")
  # A tree may follow its name.
  text <- replace_bytes(text, "^[^(),:;]*[(]", "(")
  check_safe_for_ape(replace_bytes(text, "'[^']*'", ""), refuse)
  tree <- tryCatch(suppressWarnings(ape::read.tree(text = text)),
                   error = function(error) refuse(conditionMessage(error)))
  if (!inherits(tree, "phylo")) {
    refuse("It must have one `;`, at its end.")
  }
  tree$tip.label <- chartr(stray_quote, "'", sub("^'(.*)'$", "\\1", as_labels(tree$tip.label)))
  tree
}

# ape's parser checks little, and crashes R on stray brackets and on very long names or numbers.
check_safe_for_ape <- function(text, refuse) {
  marks <- utf8ToInt(replace_bytes(text, "[^(),;]+", ""))
  depth <- cumsum((marks == utf8ToInt("(")) - (marks == utf8ToInt(")")))
  if (!has_pattern(text, "^\\s*[(][^;]*;\\s*$")) {
    refuse("It must start with `(`, and have one `;`, at its end.")
  }
  if (any(utils::head(depth, -2) < 1) || depth[length(depth)] != 0 ||
        has_pattern(text, "[^(,\\s]\\s*[(]|[][']")) {
    refuse("Its brackets or quotes do not match, or a comma is missing.")
  }
  if (max(depth) > 9000 || has_pattern(text, "(?<![^(),:])[^(),:;]{500}|:[^(),:;]{99}")) {
    refuse("It nests too deeply, or has a name of 500 letters or a number of 99 digits.")
  }
  if (has_pattern(text, ":(?!\\s*[-+]?([0-9.]+([eE][-+]?[0-9]+)?|NaN|NA)\\s*[,);])")) {
    refuse("A branch length is not a number.")
  }
}
