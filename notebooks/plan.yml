# The study's runs, and the choices fixed before them. In `parameters`, a list is an axis of a grid.

multicircuit_fusion:
  metric: accuracy  # on the official test images, from the best checkpoint
  margin: 0.02
  # Every arm trains for at most 80 epochs, stops 25 after its best validation accuracy, and has weight decay
  # 0.01 throughout. A near copy has a pixel correlation above 0.99 with a training or validation image.
  # The paper names no augmentation, but its author's script has some, so both protocols are run.
  # The headline and the controls use the one whose training and validation figures lie nearer Table I:
  # the smaller mean absolute difference over its eight such figures (loss and accuracy, on training and
  # validation images, of hybrid and twin), taking ours from the last epoch, averaged over `protocol_seeds`.
  # A tie goes to no augmentation. Test scores have no say.
  protocol_seeds: 0-9
  # The hybrid must beat both to be called better. Each comparison uses the seeds that both arms have.
  deciding: [twin, no_circuit]
  # One family under Holm's correction.
  explaining: [no_entanglers, frozen, amplitude_only, angle_only, majority, nearest_neighbour, logistic, svm]
  runs:
    - seeds: 0-19
      parameters:
        model: [hybrid, twin]
        augment: [false, true]
    # Once the rule has chosen, seeds 0-9 of no_circuit, no_entanglers, frozen, amplitude_only and angle_only
    # follow under that protocol.
