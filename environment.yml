# verixrl with Spot's own build, for platforms without a spottl wheel:
#   conda env create -f environment.yml && conda activate verixrl && pip install --no-deps .
# Without --no-deps, pip would put spottl over this Spot on Linux x86-64.
name: verixrl
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - spot>=2.13
  - pip
  - pip:
      - hypothesis>=6.100
      - jinja2>=3.1
      - lark>=1.2.2
      - lazy-loader>=0.4
      - matplotlib>=3.9
      - networkx>=3.4
      - numba>=0.61,<0.69
      - numpy>=2.0
      - pydantic>=2.7
      - python-flint>=0.7
      - rich>=13.7
      - scipy>=1.15
      - stormpy>=2.0,<3
      - sympy>=1.13
      - typer>=0.19
