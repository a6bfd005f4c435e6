# The runs that `qfusion verify` repeats to their end. They were chosen for being quick. See book/how-to/verify.md.
# `arms` narrows a run to some of its arms. `tolerance` is how far a score may move, on average, on a machine that
# rounds differently. Long training of a convolutional network magnifies rounding too much to have one.

multicircuit_fusion:
  runs:
    - {seeds: 15, parameters: {model: hybrid, augment: true}}

multiview_synthetic:
  runs:
    - {seeds: 0, tolerance: 0.001}

multiview_benchmarks:
  runs:
    - {seeds: 0, parameters: {dataset: wdbc}, arms: mlp+concat_cq+logistic+svm, tolerance: 0.02}
    - {seeds: 4, parameters: {experiment: stages, folds: 5, epochs: 30, dataset: wine}, arms: classical+early+late, tolerance: 0.02}

multiview_native:
  runs:
    - {seeds: 0, parameters: {experiment: evidence, dataset: cub}, arms: tmc+tmc_q+tcvc, tolerance: 0.1}
    - {seeds: 1, parameters: {experiment: attention, dataset: cub}, arms: att_cq, tolerance: 0.02}

adaptive_fusion:
  runs:
    - {seeds: 7, parameters: {dataset: bus_uclm, model: headline}, arms: shallow_trainable_shf+svm}
    - {seeds: 5, parameters: {dataset: bus_uclm, folds: 5, model: headline}, arms: nearest_neighbour+svm, tolerance: 0.01}
    - {seeds: 5, parameters: {dataset: breastmnist, model: headline}, arms: nearest_neighbour+svm, tolerance: 0.01}

graph_selection:
  runs:
    - {seeds: 0, parameters: {dataset: fetal_planes_1561, split: official}, arms: none}

qcnn:
  runs:
    - {seeds: 0, parameters: {dataset: fashion_01}}

transfer_learning:
  runs:
    - {seeds: 0}
