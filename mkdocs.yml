site_name: deccal
site_description: Decision calibration for any loss
strict: true
theme:
  name: material
  font: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., plugins]
          options:
            docstring_style: google
            show_root_heading: true
            show_source: false
            members_order: source
            filters: ["!^_"]
            heading_level: 3
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.snippets
  - toc:
      permalink: true
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Tutorial: index.md
  - Guides:
      - guide-planner.md
      - live.md
      - guide-unattended.md
      - guide-classifier.md
      - guide-joint.md
      - scikit-learn.md
      - serving.md
      - scale.md
      - guide-researcher.md
      - plugin-tutorial.md
  - Explanations:
      - concepts.md
      - guarantees.md
      - audit.md
      - tracking.md
      - choosing.md
      - results.md
      - paper.md
      - experiments.md
      - architecture.md
  - Reference:
      - commands.md
      - inputs.md
      - losses.md
      - label-sets.md
      - reports.md
      - backtests.md
      - config.md
      - kernels.md
      - auditors.md
      - protocols.md
      - model-format.md
      - reference.md
      - changelog.md
