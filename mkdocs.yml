site_name: ludo-env
site_description: Ludo for reinforcement learning
hooks: [docs/repository_pages.py]
exclude_docs: |
  *.py
  *.ipynb
  __pycache__/
  runs/
not_in_nav: |
  /examples/
  /configs/
  /benchmarks/
validation:
  anchors: warn
  omitted_files: warn

theme:
  name: material
  font: false # So that the site needs no network.
  features: [navigation.sections, content.code.copy]

markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents, training]
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            show_if_no_docstring: true
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            members_order: source
            filters: ["!^_", "!^load_agent$", "!^metadata$"]
            docstring_options:
              warn_missing_types: false

use_directory_urls: false
nav:
  - Home: index.md
  - Tutorial:
      - Installing: installing.md
      - A first agent: tutorial.md
  - How to:
      - Build your own research: research.md
      - Train: training.md
      - Tune PPO: ppo.md
      - Compare settings: sweeps.md
      - Use other libraries: examples.md
      - Train inside JAX: jax.md
      - Come from LUDOpy: ludopy.md
      - Let a language model play: language-models.md
      - Run a class tournament: tournament.md
      - Watch games: watching.md
      - Play in the browser: browser.md
      - Find out why an agent loses: diagnosing.md
      - Analyse a game: analysis.md
      - Use more machines: clusters.md
  - Reference:
      - Python API: api.md
      - Rules and bots: rules.md
      - Environments: environments.md
      - Observations: observations.md
      - Measuring and leagues: benchmarking.md
      - The benchmark: benchmark.md
      - The champion: champion.md
      - The exact solution: solver.md
      - Performance: performance.md
      - Files and limits: files.md
      - Glossary: glossary.md
      - Changelog: CHANGELOG.md
  - Contributing:
      - Checks and promises: CONTRIBUTING.md
      - Architecture: architecture.md
