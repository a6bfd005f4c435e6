toy:
  metric: accuracy
  runs:
    - seeds: 0-2
      parameters: {model: [hybrid, twin]}
    - seeds: 0
      parameters: {model: twin, augment: true}
