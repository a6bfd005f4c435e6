# Published figures, quoted as printed but as shares. None of the numbers in this file is ours.
reference: Sobrinho et al., arXiv:2604.22903
notebook: adaptive_fusion
title: Adaptive fusion
chapter: papers/adaptive-fusion
claim: Fusing a circuit with ResNet-18 adds 3.6 points of accuracy.
in_percent: true
published_runs: 5
where: {folds: 1, run_model: headline}

# What several claims have in common. `<<` copies one of these into a claim. F1 takes label 1 as positive:
# normal or benign in BreastMNIST, and malignant in BUS-UCLM.
shared:
  - &tshf
    source: Abstract
    where: {dataset: breastmnist, model: resnet_fixed_tshf}
    open_point: Each of our seeds trains its own branches, and ResNet goes on learning during fusion.
  - &alone {source: Abstract, where: {dataset: breastmnist, model: resnet}}
  - &shf
    source: Abstract
    where: {dataset: bus_uclm, model: resnet_trainable_shf}
    open_point: The abstract names no backbone, and we take ResNet-18. The validation patients are ours.
  - &inbreast {source: Abstract, not_testable: "INbreast has access terms of its own, and we do not have it."}

claims:
  - {<<: *tshf, id: breastmnist-tshf-accuracy, published: "0.8833", score: accuracy, step: 0.00641}
  - {<<: *tshf, id: breastmnist-tshf-f1, published: "0.9209", score: f1_1}
  - {<<: *tshf, id: breastmnist-tshf-auc, published: "0.9209", score: auc}
  - {<<: *alone, id: breastmnist-resnet-accuracy, published: "0.8474", score: accuracy, step: 0.00641}
  - {<<: *alone, id: breastmnist-resnet-auc, published: "0.8708", score: auc}
  - {<<: *tshf, id: breastmnist-gain, source: "Abstract, by subtraction", published: "0.0359", score: accuracy, minus: {model: resnet}, step: 0.00641}
  - {<<: *shf, id: bus-uclm-shf-accuracy, published: "0.7846", score: accuracy, step: 0.03846}
  - {<<: *shf, id: bus-uclm-shf-f1, published: "0.8466", score: f1_1}
  - {<<: *inbreast, id: inbreast-shf-accuracy, published: "0.7042"}
  - {<<: *inbreast, id: inbreast-shf-f1, published: "0.7296"}
  - {<<: *inbreast, id: inbreast-shf-auc, published: "0.8028"}

# The least that the BUS-UCLM headline is said to gain on the best branch alone.
bus_uclm_gain_above: 0.07
