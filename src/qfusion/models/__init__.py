"""What the papers share: the training loop, random streams, baselines and augmentation."""
