# Published figures, quoted as printed but as shares. None of the numbers in this file is ours.
reference: Priyadharshni and Ravi, Scientific Reports 15:41743 (2025)
notebook: graph_selection
title: Graph selection, partly replicated
chapter: papers/graph-selection
claim: Choosing features by entanglement adds 2.6 points of accuracy.
published_runs: 1

# What several claims have in common. `<<` copies one of these into a claim.
shared:
  - &six {not_testable: "It is a score on six classes and 12,400 images. We had 1,561 images of four."}
  - &t4 {<<: *six, source: Table 4}
  - &t5 {<<: *six, source: Table 5}
  - &t7 {<<: *six, source: Table 7}
  - &t8 {<<: *six, source: Table 8}
  - &f9 {<<: *six, source: Figure 9b}

claims:
  - {<<: *t8, id: dg-qfs, published: "0.9673"}
  - {<<: *t8, id: dg-qfs-precision, published: "0.9687"}
  - {<<: *t8, id: dg-qfs-recall, published: "0.9670"}
  - {<<: *t8, id: dg-qfs-f1, published: "0.9667"}
  - {<<: *t8, id: none, published: "0.9409"}
  - {<<: *t8, id: graph-only, published: "0.9490"}
  - {<<: *t8, id: quantum-only, published: "0.9477"}
  - {<<: *t8, id: random, published: "0.9494"}
  - {<<: *t4, id: pca, published: "0.9552"}
  - {<<: *t4, id: mutual-information, published: "0.9301"}
  - {<<: *t4, id: lasso, published: "0.9513"}
  - {<<: *t4, id: qaoa, published: "0.9017"}
  - {<<: *t4, id: autoencoder, published: "0.9360"}
  - {<<: *t5, id: pca-500, published: "0.9494"}
  - {<<: *f9, id: dg-qfs-svm, published: "0.9657"}
  - {<<: *f9, id: dg-qfs-forest, published: "0.9595"}
  - {<<: *t7, id: mobilenet-accuracy, published: "0.9434"}
  - {<<: *t7, id: mobilenet-precision, published: "0.9455"}
  - {<<: *t7, id: mobilenet-recall, published: "0.9434"}
  - {<<: *t7, id: mobilenet-f1, published: "0.9442"}
  - {<<: *t7, id: mobilenet-specificity, published: "0.9877"}
  - {<<: *t7, id: mobilenet-kappa, published: "0.9272"}
  - {<<: *t7, id: mobilenet-mcc, published: "0.92"}

# An id that names no score is an accuracy. Table 4 prints 0.9670 for DG-QFS, where the rest of the paper has 0.9673.
# Figure 8b: most pairs' scores lie in this range, and few above 0.3.
scores_mostly: [0.1, 0.2]
blurred_images: 143
