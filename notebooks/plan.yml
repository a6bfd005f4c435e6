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
    - seeds: 0-9
      parameters:
        model: [no_circuit, no_entanglers, frozen, amplitude_only, angle_only]
        augment: true  # as the rule above chooses

multiview_synthetic:
  # Each seed draws new data and new circuits, and is one repetition of all three tables.
  metric: {pairs: rmse, same_input: brier, blocks: log_loss, fixed: brier}
  margin: 0.01  # in each of those losses
  # Open points, Table 1. Signs are drawn for each seed. Features are standardised on the training rows, and a
  # linear kernel is divided by its number of features. The intercept is free. Penalties: 1e-6 to 1e4, in decades.
  # Weights of Q: 0 to 1, in quarters. Union chooses kappa as Q does. RBF has standardised inputs, and gamma times
  # the total variance is 1/16, 1/4, 1/2, 1, 2, 4 or 8. rbf_unscaled is the other reading, and judges no claim.
  # Table 2. The circuit is that of Table 4, with angles uniform on [0, 2 pi]. Features are standardised. C, the
  # inverse penalty, is 1e-4 to 10, in decades. Cross-validated Brier loss picks it, and picks among views. An RP
  # feature multiplies the sine or cosine of three different angles. RF has frequencies -1, 0, 1 and random phases.
  # Table 3. The circuit, a and b are Table 2's circuit, c and u, standardised on 6,000 other points. C: monomials
  # to degree 2, sines, cosines and products of two sines. Replacement: sines, cosines and sin(x_i) cos(x_i+1) round
  # the ring of x4..x9, so that it holds the Fourier target as Q holds b. All inputs: sines, cosines and their
  # products for every pair. Validation log loss picks the penalty, and there is no refit on the validation rows.
  # The hybrid is c_q, and c_q_products on the interaction target, where its replacement gets the products too.
  deciding:  # the replacement, then no circuit
    pairs: [union, c]
    same_input: [c_rp, c]
    blocks: [c_replacement, c]
    fixed: [c_rp, c]
  explaining:  # on the mixed target, each list one family under Holm's correction
    pairs: [q, rbf, rbf_unscaled]
    same_input: [q, c_q_ind, c_qp, c_rf, c_t]
  # The positive control passes if the headline is better at w = 0.5 and is not on coin flips, both over
  # independent data sets (Table 2) and on the fixed test set. That test set is also judged as BreastMNIST is:
  small_test: {cases: 156, metric: accuracy, margin: 0.02}
  runs:
    - seeds: 0-19
      parameters: {dataset: all}
