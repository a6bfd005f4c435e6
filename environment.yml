# conda env create -f environment.yml && conda activate qfusion && pytest
name: qfusion
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu
  - torchvision=*=cpu*
  - numba
  - numpy
  - scipy
  - pandas
  - scikit-learn
  - matplotlib-base
  - jupyterlab
  - pip
  - pip:
      # PennyLane, medmnist and the book's tools come with the package.
      - -e .[dev]
