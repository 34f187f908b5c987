name: replication
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - c-compiler  # clevercsv and Snakemake's immutables have no wheels for this Python
  - pip
  # Snakemake is not on conda-forge. The rest come with it, so that both routes install the same builds.
  - pip:
      - clevercsv==0.8.5
      - filelock==4.7.0
      - jinja2==3.1.6
      - joblib==1.6.0
      - jsonschema==4.26.0
      - llvmlite==0.50.0
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.5.5  # the latest that numba allows
      - openpyxl==3.1.5
      - pandas==3.1.2
      - platformdirs==4.16.0
      - pyarrow==27.0.0
      - pygments==2.21.1
      - pyreadstat==1.3.9
      - python-calamine==0.12.0
      - pyyaml==6.0.5
      - scikit-learn==1.10.0
      - scipy==1.18.1
      - snakemake==9.27.2
      - statsmodels==0.15.0
      - tabulate==0.10.0
      - threadpoolctl==3.8.0
      - tqdm==4.70.2
      - wrapt==2.5.2
      - -e .
