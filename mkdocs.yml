site_name: ludo-env
site_description: Ludo for reinforcement learning
use_directory_urls: false # So that site/index.html opens without a server.
hooks: [docs/repository_pages.py]
exclude_docs: "*.py\n__pycache__/\nruns/"
watch: [README.md, CONTRIBUTING.md, examples, ludo_env, agents, training]
not_in_nav: "/examples/\n/configs/\n/benchmarks/"

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # Readers' browsers ask no other host for fonts.
  icon:
    logo: material/dice-6
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - admonition
  - pymdownx.highlight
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
            filters: ["!^_"]
            members_order: __all__
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_toc: true

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How-to:
      - training.md
      - ppo.md
      - sweeps.md
      - examples.md
      - benchmarking.md
      - analysis.md
      - watching.md
      - table.md
      - clusters.md
  - Reference:
      - api.md
      - environments.md
      - rules.md
      - champion.md
      - solver.md
      - files.md
      - performance.md
      - glossary.md
  - Contributing:
      - CONTRIBUTING.md
      - architecture.md
