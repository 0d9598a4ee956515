site_name: verixrl
site_description: Check, explain and repair reinforcement-learning agents
# Each page is a file, so the site can be read from a folder. Its search needs a server.
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: |
  /hooks.py
  /pictures/draw.py
  __pycache__/

theme:
  name: material
  font: false # Web fonts would come from another host.
  features: [navigation.sections, navigation.footer]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
extra_css: [style.css]

nav:
  - Start: index.md
  - Study an agent: [check.md, why.md, options.md, explanations.md]
  - Bring your own: [agents.md, environments.md, simulators.md, models.md]
  - Use a result: [reports.md, guarantees.md]
  - Reference:
      - reference/commands.md
      - reference/properties.md
      - reference/models.md
      - reference/agents.md
      - reference/routes.md
      - reference/explanations.md
      - reference/formats.md
      - reference/limits.md
      - reference/proofs.md
      - reference/functions.md
      - reference/classes.md
  - The project: [experiments.md, validation.md, performance.md, architecture.md, CHANGELOG.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 2}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            heading_level: 2
            members_order: source
            separate_signature: true
            show_attribute_values: false
            show_labels: false
            line_length: 88
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_root_toc_entry: false
            show_source: false
            filters: ["!^_"]
