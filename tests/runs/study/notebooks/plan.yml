toy:
  metric: accuracy
  defaults: {model: hybrid, augment: false, rate: 0.5, note: ""}
  runs:
    - seeds: 0-2
      parameters: {model: [hybrid, twin]}
    - seeds: 0
      parameters: {model: twin, augment: true}
